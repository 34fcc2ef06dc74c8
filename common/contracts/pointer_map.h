// The runtime's HashMap, where it maps pointers to pointers.
#pragma once

#include "contracts/runtime.h"

struct pointer_pair {
    uint64_t key;
    uint64_t value;
};

typedef VECTOR(struct pointer_pair) pointer_pair_list;

// On failure the list has all that could be read.
MUST_CHECK struct error *pointer_map_list(struct runtime *runtime, uint64_t map, pointer_pair_list *pairs);

// Looks only where the runtime would first put the key, so zero does not prove that it is absent.
MUST_CHECK struct error *pointer_map_probe(struct runtime *runtime, uint64_t map, uint64_t key,
                                           uint64_t *value);
