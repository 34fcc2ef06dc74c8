// How to get from a frame to its caller, on either CPU.
#pragma once

#include "base/vector.h"
#include "target/registers.h"

// Where the caller's state is. Its stack pointer is the CFA.
struct frame_rule {
    uint8_t base;             // the stack pointer or the frame pointer
    uint32_t saved;           // a bit for each register that is in a slot
    uint32_t cfa_offset;      // from `base`
    uint32_t slots[ARM64_LR]; // how far below the CFA
    uint32_t return_slot;     // likewise; zero while the address is in the link register
    bool is_signal;           // the caller was interrupted, and made no call
    bool is_signed;           // the return address has a code of pointer authentication in its top bits
};

// Some or all of a function's code.
struct code_window {
    struct span bytes;
    uint32_t offset; // of the bytes in the function
    uint32_t function_size;
};

struct unwind_row {
    uint64_t offset;
    struct frame_rule rule;
};

typedef VECTOR(struct unwind_row) unwind_row_list;

// A later row for the same offset replaces the earlier.
MUST_CHECK struct error *unwind_rows_add(unwind_row_list *rows, uint64_t offset,
                                         const struct frame_rule *rule);
