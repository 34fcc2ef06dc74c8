// Repeatable random numbers, the same with every C library. The state starts as the seed.
#pragma once

#include <stdint.h>

// A number below `limit`, which is at most 2^32.
static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (*state >> 32) % limit;
}
