// Sorts the live objects of some types by the way in which they are held: by their root's kind and name, and
// by the types on their paths, in the order in which each first comes.
#pragma once

#include "heap/root_paths.h"

struct path_group {
    uint64_t count;
    uint32_t example; // a node
};

// Zero-initialise it.
struct path_groups {
    VECTOR(struct path_group) all; // largest first
    uint64_t dead_count;
};

// `is_wanted` is by type.
MUST_CHECK struct error *path_groups_find(const struct heap_graph *graph, const uint32_t *origins,
                                          const bool *is_wanted, struct path_groups *groups);

static inline void path_groups_deinit(struct path_groups *groups)
{
    vector_deinit(&groups->all);
}
