// The dimensions of an array, and where its elements are.
#pragma once

#include "base/text.h"
#include "contracts/runtime.h"

enum { MAX_ARRAY_RANK = 32 };

struct array_shape {
    uint64_t elements; // the last dimension varies fastest
    uint32_t element_size;
    uint32_t count; // in all dimensions
    uint32_t rank;
    uint32_t lengths[MAX_ARRAY_RANK];
    int32_t lower_bounds[MAX_ARRAY_RANK];
};

// Fails with ERROR_BAD_DATA if the object is no array, or if its dimensions contradict its length.
MUST_CHECK struct error *array_shape_read(struct runtime *runtime, uint64_t object,
                                          struct array_shape *shape);

// The indexes of the element at `position`, which counts from zero through all dimensions.
void array_indexes(const struct array_shape *shape, uint32_t position, int64_t indexes[MAX_ARRAY_RANK]);

// The same as "[3]" or "[2,1]".
void array_indexes_append(const struct array_shape *shape, uint32_t position, struct text *text);
