// The program headers of an ELF image, of any class and byte order.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#include <gelf.h>

struct elf_headers {
    unsigned type;
    unsigned machine;
    uint64_t entry;
    struct data_model model;
    VECTOR(GElf_Phdr) segments;
};

bool elf_has_magic(struct span bytes);

// `bytes` need only reach the end of the program headers. Release the result even on failure.
MUST_CHECK struct error *elf_headers_parse(struct span bytes, struct elf_headers *headers);

// The first segment of a type, or NULL.
const GElf_Phdr *elf_headers_find(const struct elf_headers *headers, unsigned type);

void elf_headers_deinit(struct elf_headers *headers);

struct elf_note {
    unsigned type;
    const char *owner;
    struct span contents;
};

// Reads the note at the cursor. Returns false at the end, or at a note that is cut short. Notes are
// walked here because libelf reads them only from whole files, and these may be in a target's memory.
bool elf_next_note(struct cursor *notes, struct elf_note *note);
