// The arguments that a stub holds while the runtime finds or compiles the method that they are for.
#pragma once

#include "analysis/stack_walk.h"

enum argument_kind { ARGUMENT_PLAIN, ARGUMENT_REFERENCE, ARGUMENT_INTERIOR, ARGUMENT_UNKNOWN };

struct held_argument {
    uint64_t slot;
    enum argument_kind kind; // never ARGUMENT_PLAIN
};

// Zero-initialise it, and release `words`.
struct call_arguments {
    VECTOR(struct held_argument) words;
    bool has_more;        // some of unknown kinds may be at the bottom of the caller's frame
    uint64_t method_desc; // of the callee, or zero
};

// For a transition of CAUSE_CALL or CAUSE_HELPER_CALL.
MUST_CHECK struct error *call_arguments_read(struct runtime *runtime, const struct stack_frame *transition,
                                             struct call_arguments *arguments);
