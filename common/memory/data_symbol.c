#include "memory/data_symbol.h"

#include <gelf.h>

struct match {
    const char *name;
    uint64_t value;
};

static void search_section(Elf *elf, Elf_Scn *section, uint64_t value, struct match *best)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF ||
            value - entry.st_value >= entry.st_size)
            continue;
        // Of environ and __environ, the first is the one that people know.
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (name && (!best->name || strspn(name, "_") < strspn(best->name, "_")))
            *best = (struct match){name, entry.st_value};
    }
}

struct error *data_symbol_find(struct runtime *runtime, const struct region_use *image, uint64_t address,
                               struct text *name, uint64_t *start)
{
    struct found_file file;
    TRY(fallback_find_file(runtime->files, image->base, &file));
    if (!file.path)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)file.contents.data, file.contents.size);
    struct match best = {0};
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        search_section(elf, section, address - image->load_bias, &best);
    if (best.name) {
        text_append(name, best.name);
        *start = image->load_bias + best.value;
    }
    elf_end(elf);
    return text_error(name);
}
