// A type as a tree, with its generic arguments at every depth.
#pragma once

#include "base/arena.h"
#include "contracts/type_handle.h"

struct traced_type {
    const char *name; // without namespace, enclosing types and arguments: "Door`1", "Int32[]"
    const char *name_space;
    const char *module; // NULL for a function pointer
    size_t enclosing_count;
    const char **enclosing; // outermost first
    struct traced_types {
        size_t count;
        struct traced_type *items;
    } arguments;                 // those of the enclosing types too
    struct traced_type *element; // of an array, pointer or reference
};

// The results point into `storage` and the runtime. On failure they hold the whole types before the fault.
MUST_CHECK struct error *traced_type_read(struct runtime *runtime, uint64_t handle, struct arena *storage,
                                          struct traced_type *type);
MUST_CHECK struct error *traced_types_read(struct runtime *runtime, struct type_list handles,
                                           struct arena *storage, struct traced_types *types);
