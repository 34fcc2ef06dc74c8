// Writes DWARF line tables, and the compilation units that the debuggers find them by.
#pragma once

#include "analysis/source_lines.h"
#include "base/text.h"

// Zero-initialise it.
struct line_table {
    struct text abbreviations; // the three sections
    struct text units;
    struct text lines;

    // The unit that is being written:
    struct text functions;
    struct text program;
    VECTOR(const char *) files;
    uint64_t unit_start;
    uint64_t unit_end;
};

struct lined_function {
    uint64_t start;
    uint64_t end;
    const char *name; // NULL to give it lines alone
    const struct source_place
        *places; // by address, not by offset. Their files must last until the unit ends.
    size_t place_count;
};

// Functions must come in the order of their addresses within a unit.
MUST_CHECK struct error *line_table_add(struct line_table *table, const struct lined_function *function);

// Units must not overlap.
MUST_CHECK struct error *line_table_end_unit(struct line_table *table);

void line_table_deinit(struct line_table *table);
