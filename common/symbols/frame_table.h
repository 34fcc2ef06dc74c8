// Writes DWARF call frame information: a .debug_frame section.
#pragma once

#include "analysis/stack_walk.h"
#include "base/text.h"

struct frame_quirk {
    bool is_hijack; // as opposed to a moved stack
    struct stack_quirk is;
};

typedef VECTOR(struct frame_quirk) frame_quirk_list;

struct table_style {
    const struct cpu *cpu;
    uint64_t address_mask; // what is left of a signed return address
};

// Rows are by offset from `start`, and begin at zero. `quirks` may be NULL; those of other code are ignored.
void frame_table_add(struct text *table, const struct table_style *style, uint64_t start, uint64_t size,
                     const unwind_row_list *rows, const frame_quirk_list *quirks);

// For what a frame_rule cannot say. `rules` are DWARF's own instructions.
void frame_table_add_rules(struct text *table, const struct cpu *cpu, uint64_t start, uint64_t size,
                           bool is_signal, const struct text *rules);
