#include "image/elf_file.h"

#include "base/cleanup.h"

#include <inttypes.h>

struct error *elf_file_build_id(struct span file, struct build_id *id)
{
    *id = (struct build_id){0};
    CLEANUP(elf_headers_deinit) struct elf_headers headers = {0};
    TRY(elf_headers_parse(file, &headers));
    vector_foreach (segment, &headers.segments) {
        if (segment->p_type == PT_NOTE)
            build_id_from_notes(span_part(file, segment->p_offset, segment->p_filesz), headers.model, id);
    }
    return NULL;
}

// The file's bytes for a range of the image's own addresses; empty unless it stores them all.
static struct span stored_range(struct span file, const struct elf_headers *headers, uint64_t address,
                                uint64_t size)
{
    vector_foreach (segment, &headers->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz && size <= segment->p_filesz - offset)
            return span_part(file, segment->p_offset + offset, size);
    }
    return (struct span){0};
}

static struct error *unknowable(uint64_t address)
{
    return error_new(ERROR_UNREADABLE,
                     "the memory at 0x%" PRIx64 " is not in the dump, and its file does not determine it",
                     address);
}

// The type of relocation that adds the image's base to a constant; 0 for an unknown CPU.
static unsigned relative_relocation(unsigned machine)
{
    return machine == EM_X86_64 ? R_X86_64_RELATIVE : machine == EM_AARCH64 ? R_AARCH64_RELATIVE : 0;
}

static struct error *relocate(struct span file, const struct elf_module *module, uint64_t start,
                              uint8_t *buffer, size_t size)
{
    enum { TAG_PACKED_RELOCATIONS = 36, WORD = sizeof(uint64_t) };
    const struct elf_headers *headers = &module->headers;
    const GElf_Phdr *segment = elf_headers_find(headers, PT_DYNAMIC);
    if (!segment)
        return NULL;
    struct span dynamic = span_part(file, segment->p_offset, segment->p_filesz);
    struct cursor table = {.model = headers->model};
    table.bytes = stored_range(file, headers, elf_dynamic_value(dynamic, headers->model, DT_RELA),
                               elf_dynamic_value(dynamic, headers->model, DT_RELASZ));
    unsigned relative = relative_relocation(headers->machine);
    if (!relative || !table.bytes.size || elf_dynamic_value(dynamic, headers->model, TAG_PACKED_RELOCATIONS))
        return unknowable(module->bias + start);
    while (table.position < table.bytes.size && !table.overrun) {
        uint64_t place = cursor_pointer(&table);
        uint64_t info = cursor_pointer(&table);
        uint64_t value = module->bias + cursor_pointer(&table);
        if (place + WORD <= start || place >= start + size)
            continue;
        if (ELF64_R_TYPE(info) != relative)
            return unknowable(module->bias + place);
        for (unsigned i = 0; i < WORD; i++) {
            if (place + i - start < size)
                buffer[place + i - start] = (uint8_t)(value >> (8 * i));
        }
    }
    return NULL;
}

struct error *elf_file_rebuild(struct span file, const struct elf_module *module, uint64_t address,
                               uint8_t *buffer, size_t size)
{
    struct span stored = stored_range(file, &module->headers, address - module->bias, size);
    if (!stored.data)
        return unknowable(address);
    memcpy(buffer, stored.data, size);
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
            address - module->bias - segment->p_vaddr < segment->p_filesz)
            return relocate(file, module, address - module->bias, buffer, size);
    }
    return NULL;
}
