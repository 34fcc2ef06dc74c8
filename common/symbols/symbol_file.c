#include "symbols/symbol_file.h"

#include "base/cleanup.h"
#include "symbols/dwarf_bytes.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

enum { MAX_CODE_SECTIONS = SHN_LORESERVE - 16 };

struct error *symbol_file_add_symbol(struct symbol_file *file, uint64_t start, uint64_t size,
                                     const char *name)
{
    if (!file->names.length)
        put_byte(&file->names, 0);
    Elf64_Sym symbol = {(Elf64_Word)file->names.length, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_value = start, .st_size = size};
    put_name(&file->names, name);
    return vector_push(&file->symbols, symbol);
}

struct elf_writer {
    Elf *elf;
    struct text section_names;
    bool failed;
};

static void elf_writer_deinit(struct elf_writer *writer)
{
    elf_end(writer->elf);
    text_deinit(&writer->section_names);
}

// Gives its index. The bytes are not copied.
static size_t add_section(struct elf_writer *writer, const char *name, Elf64_Shdr header, const void *bytes,
                          size_t size)
{
    Elf_Scn *section = elf_newscn(writer->elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    writer->failed |= !data;
    if (!data)
        return 0;
    header.sh_name = (Elf64_Word)writer->section_names.length;
    put_name(&writer->section_names, name);
    *elf64_getshdr(section) = header;
    data->d_buf = (void *)bytes;
    data->d_size = size;
    data->d_align = header.sh_addralign ? header.sh_addralign : 1;
    return elf_ndxscn(section);
}

static size_t add_text(struct elf_writer *writer, const char *name, unsigned type, const struct text *text)
{
    writer->failed |= text->failed;
    return text->length ? add_section(writer, name, (Elf64_Shdr){.sh_type = type}, text->data, text->length)
                        : 0;
}

static void add_code(struct elf_writer *writer, const struct code_section *code, size_t index)
{
    // lldb would read a section that cannot be written from the file, not from the process.
    Elf64_Shdr header = {
        .sh_type = code->bytes ? SHT_PROGBITS : SHT_NOBITS,
        .sh_flags = code->name ? code->flags : SHF_ALLOC | SHF_EXECINSTR | (code->bytes ? 0 : SHF_WRITE),
        .sh_addr = code->start,
        .sh_addralign = code->alignment,
    };
    // lldb 14 finds a symbol's section by its name.
    char name[32];
    snprintf(name, sizeof name, ".text.%zu", index);
    add_section(writer, code->name ? code->name : name, header, code->bytes, code->size);
}

typedef VECTOR(Elf64_Sym) symbol_list;

// Code sections come first, so their indexes are their places in the list.
static struct error *place_symbols(const struct symbol_file *file, symbol_list *placed)
{
    TRY(vector_push(placed, (Elf64_Sym){0}));
    vector_foreach (symbol, &file->symbols) {
        const struct code_section *section = vector_floor(&file->sections, symbol->st_value);
        if (!section || symbol->st_value - section->start >= section->size)
            continue;
        symbol->st_shndx = (Elf64_Section)(1 + section - file->sections.items);
        TRY(vector_push(placed, *symbol));
    }
    return NULL;
}

static void make_note(const struct build_id *id, struct text *note)
{
    size_t size = strlen(id->hex) / 2;
    put_uint(note, sizeof ELF_NOTE_GNU, sizeof(uint32_t));
    put_uint(note, size, sizeof(uint32_t));
    put_uint(note, NT_GNU_BUILD_ID, sizeof(uint32_t));
    put_name(note, ELF_NOTE_GNU);
    for (size_t i = 0; i < size; i++)
        put_byte(note, (unsigned)strtoul((char[]){id->hex[2 * i], id->hex[2 * i + 1], 0}, NULL, 16));
}

static struct error *write_elf(struct symbol_file *file, int descriptor)
{
    elf_version(EV_CURRENT);
    CLEANUP(elf_writer_deinit) struct elf_writer writer = {elf_begin(descriptor, ELF_C_WRITE, NULL)};
    Elf64_Ehdr *header = writer.elf ? elf64_newehdr(writer.elf) : NULL;
    if (!header)
        return error_no_memory();
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_type = ET_DYN;
    header->e_machine = (Elf64_Half)(file->cpu ? file->cpu : &cpu_x64)->machine;
    put_byte(&writer.section_names, 0);
    vector_foreach (code, &file->sections)
        add_code(&writer, code, (size_t)(code - file->sections.items));
    CLEANUP(vector_deinit) symbol_list symbols = {0};
    TRY(place_symbols(file, &symbols));
    Elf64_Shdr table = {.sh_type = SHT_SYMTAB,
                        .sh_info = 1,
                        .sh_addralign = sizeof(uint64_t),
                        .sh_entsize = sizeof(Elf64_Sym)};
    table.sh_link = (Elf64_Word)add_text(&writer, ".strtab", SHT_STRTAB, &file->names);
    if (table.sh_link)
        add_section(&writer, ".symtab", table, symbols.items, symbols.count * sizeof *symbols.items);
    CLEANUP(text_deinit) struct text note = {0};
    if (file->build_id)
        make_note(file->build_id, &note);
    add_text(&writer, ".note.gnu.build-id", SHT_NOTE, &note);
    add_text(&writer, ".debug_frame", SHT_PROGBITS, &file->frames);
    add_text(&writer, ".debug_abbrev", SHT_PROGBITS, &file->lines.abbreviations);
    add_text(&writer, ".debug_info", SHT_PROGBITS, &file->lines.units);
    add_text(&writer, ".debug_line", SHT_PROGBITS, &file->lines.lines);
    // The table of section names holds its own.
    static const char own_name[] = ".shstrtab";
    text_reserve(&writer.section_names, sizeof own_name);
    header->e_shstrndx =
        (Elf64_Half)add_section(&writer, own_name, (Elf64_Shdr){.sh_type = SHT_STRTAB},
                                writer.section_names.data, writer.section_names.length + sizeof own_name);
    if (writer.failed || writer.section_names.failed)
        return error_no_memory();
    if (elf_update(writer.elf, ELF_C_WRITE) < 0)
        return error_new(ERROR_SYSTEM, "cannot write a symbol file: %s", elf_errmsg(-1));
    return NULL;
}

struct error *symbol_file_write(struct symbol_file *file, int *descriptor)
{
    if (file->sections.count > MAX_CODE_SECTIONS)
        return error_new(ERROR_UNSUPPORTED,
                         "the dump holds the managed code in too many pieces for a symbol file");
    vector_sort(&file->sections);
    int memory = memfd_create("clrlens", MFD_CLOEXEC);
    if (memory < 0)
        return error_new(ERROR_SYSTEM, "cannot make a symbol file: %s", strerror(errno));
    struct error *error = write_elf(file, memory);
    if (error)
        close(memory);
    else
        *descriptor = memory;
    return error;
}

void symbol_file_deinit(struct symbol_file *file)
{
    vector_deinit(&file->sections);
    vector_deinit(&file->symbols);
    text_deinit(&file->names);
    text_deinit(&file->frames);
    line_table_deinit(&file->lines);
}
