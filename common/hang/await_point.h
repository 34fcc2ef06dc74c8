// Where in its source an async method is suspended.
#pragma once

#include "analysis/exact_type.h"
#include "analysis/source_lines.h"

struct await_point {
    struct source_place place; // its file is NULL if the line cannot be known
    const char *awaiter;       // the state machine's field that holds it, or NULL
};

// For a compiler's state machine. On failure the result still holds what is certain.
MUST_CHECK struct error *await_point_of_state(struct runtime *runtime, const struct exact_type *machine,
                                              int32_t state, struct await_point *point);

// The address in its method's code that a continuation's ResumeInfo names, or zero.
MUST_CHECK struct error *resume_info_code(struct runtime *runtime, uint64_t resume_info, uint64_t *ip);

// For runtime async, from the address in the method's code that a continuation names.
MUST_CHECK struct error *await_point_of_code(struct runtime *runtime, const struct code_block *body,
                                             const struct method_desc *method, struct await_point *point);
