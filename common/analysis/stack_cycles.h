// Finds where a stack repeats itself, as in deep recursion.
#pragma once

#include "analysis/stack_walk.h"

struct stack_cycle {
    size_t length;  // in frames; zero if there is no cycle worth folding
    size_t repeats; // counting the first
};

// The cycle that begins with the first of `frames` and covers most of them.
struct stack_cycle stack_cycle_at(const struct stack_frame *frames, size_t count);
