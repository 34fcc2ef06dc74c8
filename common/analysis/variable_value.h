// Where a variable is in one frame, and what it holds.
#pragma once

#include "analysis/stack_walk.h"
#include "analysis/variables.h"
#include "image/debug_info.h"

// What is the same for all variables of a frame. Zero-initialise it.
struct variable_frame {
    struct runtime *runtime;
    const struct stack_frame *frame;
    const struct registers *registers;
    uint64_t os_id; // of the thread, if this is its newest frame; else zero
    variable_home_list homes;
    bool is_in_epilog;
};

// Completes a frame whose first four members are set.
MUST_CHECK struct error *variable_frame_open(struct variable_frame *frame);
void variable_frame_deinit(struct variable_frame *frame);

struct variable_value {
    enum {
        VALUE_OPTIMIZED_AWAY,
        VALUE_UNAVAILABLE, // it has a place, but that was not kept or cannot be read
        VALUE_OUT_OF_SCOPE,
        VALUE_KNOWN,
    } state;
    char in_register[8]; // its name, or ""
    uint64_t address;    // or zero
    bool has_bits;       // not for a struct in memory
    uint64_t bits;
};

// On failure the result still holds what is certain.
MUST_CHECK struct error *variable_read(const struct variable_frame *frame, const struct variable *variable,
                                       struct variable_value *value);
