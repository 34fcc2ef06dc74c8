// x64 code, with the unwind rule that must hold before each instruction runs.
#pragma once

#include "image/x64_unwind.h"
#include "support/bytes.h"

// A listing ends with an empty one.
struct instruction {
    const char *hex;
    const char *text; // what objdump -M intel makes of `hex`
    const char *rule; // as rule_text writes it; NULL if it is the one before
};

// The CFA, then how far below it each register is saved: "rsp+24 rbx@24 rbp@16". It lasts until the next
// call.
const char *rule_text(const struct frame_rule *rule);

void listing_assemble(const struct instruction *listing, struct bytes *code);

// Checks the rule at each instruction, and at the last byte of each call, where unwinders look for a
// caller's.
void assert_rows_fit(const unwind_row_list *rows, const struct instruction *listing);

// Lookups and DWARF both need offsets that ascend from zero.
void assert_rows_ascend(const unwind_row_list *rows, uint64_t last_offset);
