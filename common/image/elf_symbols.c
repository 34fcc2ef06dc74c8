#include "image/elf_symbols.h"

#include "base/cleanup.h"

enum { MAX_DYNAMIC_SIZE = 4096, MAX_NAME_SIZE = 128, MAX_CHAIN = 4096 };

struct export_tables {
    struct file_fallback *files;
    struct data_model model;
    uint64_t hash;
    uint64_t symbols;
    uint64_t names;
};

static struct error *read_uint(const struct export_tables *tables, uint64_t address, size_t size,
                               uint64_t *value)
{
    uint8_t bytes[sizeof *value];
    TRY(fallback_read(tables->files, address, bytes, size));
    *value = decode_uint(bytes, size, tables->model.big_endian);
    return NULL;
}

// glibc relocates these entries in memory; musl and the file do not.
static uint64_t table_address(const struct elf_module *module, struct span dynamic, uint64_t tag)
{
    uint64_t value = elf_dynamic_value(dynamic, module->headers.model, tag);
    return value && value < module->bias ? value + module->bias : value;
}

static struct error *value_if_named(const struct export_tables *tables, uint64_t index, const char *name,
                                    uint64_t *value)
{
    bool wide = tables->model.pointer_size == sizeof(uint64_t);
    uint64_t symbol = tables->symbols + index * (wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    uint64_t name_offset;
    char found[MAX_NAME_SIZE];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    TRY(read_uint(tables, symbol, sizeof(Elf32_Word), &name_offset));
    TRY(fallback_read(tables->files, tables->names + name_offset, found, size));
    if (memcmp(found, name, size) != 0)
        return NULL;
    size_t value_offset = wide ? offsetof(Elf64_Sym, st_value) : offsetof(Elf32_Sym, st_value);
    return read_uint(tables, symbol + value_offset, tables->model.pointer_size, value);
}

static struct error *look_up(const struct export_tables *tables, const char *name, uint64_t *value)
{
    const size_t word = sizeof(Elf32_Word);
    uint8_t header[4 * sizeof(Elf32_Word)];
    TRY(fallback_read(tables->files, tables->hash, header, sizeof header));
    struct cursor in = {.bytes = {header, sizeof header}, .model = tables->model};
    uint64_t bucket_count = cursor_u32(&in);
    uint64_t first_hashed = cursor_u32(&in);
    uint64_t bloom_words = cursor_u32(&in);
    if (!bucket_count)
        return NULL;
    uint64_t buckets = tables->hash + sizeof header + bloom_words * tables->model.pointer_size;
    uint64_t chains = buckets + bucket_count * word;

    uint64_t hash = elf_gnu_hash(name) & UINT32_MAX;
    uint64_t index;
    TRY(read_uint(tables, buckets + hash % bucket_count * word, word, &index));
    bool is_last = !index || index < first_hashed;
    for (int step = 0; step < MAX_CHAIN && !is_last && !*value; step++, index++) {
        uint64_t entry;
        TRY(read_uint(tables, chains + (index - first_hashed) * word, word, &entry));
        if ((entry | 1) == (hash | 1))
            TRY(value_if_named(tables, index, name, value));
        is_last = entry & 1;
    }
    return NULL;
}

struct error *elf_find_export(struct file_fallback *files, const struct elf_module *module, const char *name,
                              uint64_t *address)
{
    *address = 0;
    const GElf_Phdr *segment = elf_headers_find(&module->headers, PT_DYNAMIC);
    if (!segment)
        return NULL;
    uint8_t bytes[MAX_DYNAMIC_SIZE];
    struct span dynamic = {bytes, (size_t)MIN(segment->p_filesz, sizeof bytes)};
    TRY(fallback_read(files, module->bias + segment->p_vaddr, bytes, dynamic.size));
    struct export_tables tables = {
        .files = files,
        .model = module->headers.model,
        .hash = table_address(module, dynamic, DT_GNU_HASH),
        .symbols = table_address(module, dynamic, DT_SYMTAB),
        .names = table_address(module, dynamic, DT_STRTAB),
    };
    if (tables.hash)
        TRY(look_up(&tables, name, address));
    if (*address)
        *address += module->bias;
    return NULL;
}
