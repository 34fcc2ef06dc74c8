// Writes DWARF line tables, and the compilation units that the debuggers find them by.
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

// Zero-initialise it.
struct line_table {
    struct text abbreviations; // the three sections
    struct text units;
    struct text lines;

    // The unit and the sequence that are being written:
    struct text program;
    VECTOR(const char *) files;
    struct map file_numbers;
    uint64_t unit_start;
    uint64_t address;
    uint32_t line; // zero between sequences
    size_t file;
};

// The code from `address` on has this line, or with a NULL file none. Addresses must not fall within a unit.
// `file` must last until the unit ends.
MUST_CHECK struct error *line_table_add(struct line_table *table, uint64_t address, const char *file,
                                        uint32_t line);

// Call it where no line is open. Units must not overlap.
MUST_CHECK struct error *line_table_end_unit(struct line_table *table);

void line_table_deinit(struct line_table *table);
