// An ELF image as it is loaded in the target.
#pragma once

#include "target/elf_headers.h"
#include "target/target.h"

struct build_id {
    char hex[2 * 64 + 1]; // "" if there is none
};

struct elf_module {
    uint64_t bias; // what the loader added to the image's own addresses
    struct elf_headers headers;
    struct build_id build_id;
};

// Reads the headers at `base` from the target alone. Release the result even on failure.
MUST_CHECK struct error *elf_module_open(struct target *target, uint64_t base, struct elf_module *module);
void elf_module_deinit(struct elf_module *module);

// Where pages are larger than a small image's segments, several of its mappings begin at the start of its
// file. Given any of them, this moves `*header` to the first. Anything else it leaves alone.
MUST_CHECK struct error *elf_module_rewind(struct target *target, const struct mapping_list *mappings,
                                           const struct mapping **header);

// Fills `id` if the notes hold one.
void build_id_from_notes(struct span notes, struct data_model model, struct build_id *id);

// The value of a tag in a dynamic section, or zero.
uint64_t elf_dynamic_value(struct span dynamic, struct data_model model, uint64_t tag);
