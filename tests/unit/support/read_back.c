#include "support/read_back.h"

#include "support/test.h"

struct read_back read_back_open(struct symbol_file *file)
{
    struct read_back reader;
    assert_ok(symbol_file_write(file, &reader.descriptor));
    reader.elf = elf_begin(reader.descriptor, ELF_C_READ, NULL);
    require(elf_kind(reader.elf) == ELF_K_ELF, "not an ELF file: %s", elf_errmsg(-1));
    reader.dwarf = dwarf_begin_elf(reader.elf, DWARF_C_READ, NULL);
    return reader;
}

void read_back_close(struct read_back *reader)
{
    dwarf_end(reader->dwarf);
    elf_end(reader->elf);
    close(reader->descriptor);
}

bool elf_find_symbol(Elf *elf, const char *name, uint64_t address, Elf64_Sym *symbol)
{
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data = header->sh_type == SHT_SYMTAB ? elf_getdata(section, NULL) : NULL;
        for (int i = 1; data && gelf_getsym(data, i, symbol); i++) {
            const char *own = elf_strptr(elf, header->sh_link, symbol->st_name);
            require(own, "symbol %d has no name", i);
            if (name ? strcmp(own, name) == 0 : symbol->st_value == address)
                return true;
        }
    }
    return false;
}
