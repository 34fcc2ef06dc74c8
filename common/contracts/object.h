// The Object contract: what is at a reference into the GC heap.
#pragma once

#include "base/text.h"
#include "contracts/type_handle.h"

// Fails with ERROR_BAD_DATA or ERROR_UNREADABLE if `object` does not begin with a MethodTable.
MUST_CHECK struct error *object_method_table(struct runtime *runtime, uint64_t object,
                                             struct method_table *table);

MUST_CHECK struct error *object_is_string(struct runtime *runtime, uint64_t object, bool *is_string);

// Gives NULL for a null reference. A string of over `limit` characters is cut, and ends with "...".
// The result belongs to the runtime.
MUST_CHECK struct error *object_string(struct runtime *runtime, uint64_t object, uint32_t limit,
                                       const char **string);

struct vector_object {
    uint64_t elements;
    uint32_t length;
    uint32_t element_size;
};

// For an array of one dimension.
MUST_CHECK struct error *object_vector(struct runtime *runtime, uint64_t object,
                                       struct vector_object *vector);
