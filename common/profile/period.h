// The distances between samples. They vary, so that work which repeats cannot fall into step with them.
#pragma once

#include <stdint.h>

struct period {
    uint64_t mean;   // in nanoseconds or events
    uint64_t jitter; // each distance is within this much of the mean, and this is less than the mean
    uint64_t state;  // at first the seed
};

uint64_t period_next(struct period *period);

// The distance to a first sample, as if sampling had been going on for ever.
uint64_t period_first(struct period *period);
