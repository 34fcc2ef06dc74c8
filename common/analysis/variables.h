// The parameters and locals that a method declares.
#pragma once

#include "contracts/execution_manager.h"
#include "contracts/method_desc.h"

struct variable {
    uint32_t number; // as the body's debug info counts
    bool is_parameter;
    bool is_out_of_scope;
    const char *name; // NULL where none is recorded
    const char *type;
    // A primitive, also for an enum; ELEMENT_CLASS for any reference to an object; ELEMENT_POINTER for any
    // other address; or ELEMENT_VALUE_TYPE.
    enum element_type storage;
};

// Zero-initialise it.
struct variables {
    VECTOR(struct variable) all;
    struct arena strings;
};

// Locals have the names that are in scope at `body->offset`. On failure the list keeps those before the
// fault.
MUST_CHECK struct error *variables_list(struct runtime *runtime, const struct code_block *body,
                                        struct variables *variables);

void variables_deinit(struct variables *variables);
