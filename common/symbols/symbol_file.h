// An ELF file that describes code at its addresses in the target, for a debugger to load.
#pragma once

#include "image/elf_module.h"
#include "symbols/line_table.h"
#include "target/registers.h"

// Zero-initialise it.
struct symbol_file {
    VECTOR(struct code_section {
        uint64_t start;
        uint64_t size;
        const uint8_t *bytes; // NULL if the debugger is to read the process
        const char *name;     // NULL, unless it stands for one of the library that the file amends
        // Of that one. lldb 21 gives the symbols no addresses in the process unless these match too.
        uint64_t flags;
        uint64_t alignment;
    })
    sections;
    VECTOR(Elf64_Sym) symbols;
    struct text names;
    struct text frames; // see frame_table.h
    struct line_table lines;
    const struct build_id *build_id; // of the library that it amends, or NULL
    const struct cpu *cpu;           // NULL stands for x64
};

// It is left out unless a section holds it.
MUST_CHECK struct error *symbol_file_add_symbol(struct symbol_file *file, uint64_t start, uint64_t size,
                                                const char *name);

// Gives the descriptor of a file in memory.
MUST_CHECK struct error *symbol_file_write(struct symbol_file *file, int *descriptor);

void symbol_file_deinit(struct symbol_file *file);
