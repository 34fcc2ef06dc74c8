#include "image/elf_module.h"

#include "base/cleanup.h"

#include <stdio.h>

enum { FIRST_PAGE_SIZE = 4096, MAX_MAPPINGS_BACK = 8 };

void build_id_from_notes(struct span notes, struct data_model model, struct build_id *id)
{
    struct cursor in = {.bytes = notes, .model = model};
    for (struct elf_note note; elf_next_note(&in, &note);) {
        if (note.type != NT_GNU_BUILD_ID || strcmp(note.owner, "GNU") != 0 ||
            note.contents.size * 2 >= sizeof id->hex)
            continue;
        for (size_t i = 0; i < note.contents.size; i++)
            snprintf(id->hex + 2 * i, 3, "%02x", note.contents.data[i]);
    }
}

uint64_t elf_dynamic_value(struct span dynamic, struct data_model model, uint64_t tag)
{
    struct cursor in = {.bytes = dynamic, .model = model};
    for (uint64_t found; (found = cursor_pointer(&in)) != DT_NULL;) {
        uint64_t value = cursor_pointer(&in);
        if (found == tag)
            return value;
    }
    return 0;
}

struct error *elf_module_open(struct target *target, uint64_t base, struct elf_module *module)
{
    *module = (struct elf_module){0};
    _Alignas(GElf_Ehdr) uint8_t page[FIRST_PAGE_SIZE];
    TRY(target_read(target, base, page, sizeof page));
    TRY(elf_headers_parse((struct span){page, sizeof page}, &module->headers));
    const GElf_Phdr *first = elf_headers_find(&module->headers, PT_LOAD);
    if (!first)
        return error_new(ERROR_BAD_DATA, "it has no loadable segment");
    module->bias = base - (first->p_vaddr - first->p_offset);
    vector_foreach (segment, &module->headers.segments) {
        if (segment->p_type != PT_NOTE)
            continue;
        size_t size = (size_t)MIN(segment->p_filesz, sizeof page);
        struct error *error = target_read(target, module->bias + segment->p_vaddr, page, size);
        if (!error)
            build_id_from_notes((struct span){page, size}, module->headers.model, &module->build_id);
        TRY(error_unless_fatal(error));
    }
    return NULL;
}

struct error *elf_module_rewind(struct target *target, const struct mapping_list *mappings,
                                const struct mapping **header)
{
    const struct mapping *given = *header;
    size_t reach = given ? MIN((size_t)(given - mappings->all.items), MAX_MAPPINGS_BACK) : 0;
    for (size_t back = 1; back <= reach; back++) {
        const struct mapping *earlier = given - back;
        if (earlier->offset || strcmp(earlier->path, given->path) != 0)
            continue;
        CLEANUP(elf_module_deinit) struct elf_module module = {0};
        TRY(error_unless_fatal(elf_module_open(target, earlier->start, &module)));
        vector_foreach (segment, &module.headers.segments) {
            if (segment->p_type == PT_LOAD &&
                module.bias + segment->p_vaddr - segment->p_offset == given->start)
                *header = earlier;
        }
    }
    return NULL;
}

void elf_module_deinit(struct elf_module *module)
{
    elf_headers_deinit(&module->headers);
}
