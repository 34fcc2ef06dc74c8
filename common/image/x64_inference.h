// Works out unwind rules from x64 code that has no tables, by following each function from its start. Where
// two paths disagree, or one returns with something on the stack, the function gets no rule.
#pragma once

#include "image/x64_unwind.h"

enum inferred_kind { INFERRED_NOTHING, INFERRED_RULE, INFERRED_OUTERMOST, INFERRED_SIGNAL_RETURN };

struct inferred_row {
    uint64_t offset; // it holds from here to the next
    enum inferred_kind kind;
    bool begins_function;
    struct frame_rule rule;
};

// How far above the stack pointer of a signal's frame the kernel has put the interrupted register.
unsigned x64_signal_context_offset(unsigned which);

typedef VECTOR(struct inferred_row) inferred_row_list;

// `code` is all the code of a library. The last row is one of INFERRED_NOTHING, at its end.
MUST_CHECK struct error *x64_infer_rows(struct span code, inferred_row_list *rows);
