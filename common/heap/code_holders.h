// What keeps code that the runtime could free: a group of DynamicMethods, or of collectible allocators. Each
// member lives as long as one object does, and the paths lead to those.
#pragma once

#include "heap/code_census.h"
#include "heap/path_groups.h"

// Zero-initialise it. Each member of the group counts in one of the three.
struct code_holders {
    struct path_groups ways; // their examples have paths in the graph's origins
    uint64_t unrooted;       // garbage that the runtime has yet to free
    uint64_t unknown;
    struct error *gap; // why the first of those is
};

MUST_CHECK struct error *dynamic_method_holders(struct heap_graph *graph, const struct code_share *group,
                                                struct code_holders *holders);
MUST_CHECK struct error *allocator_holders(struct heap_graph *graph, const struct code_census *census,
                                           const struct code_share *group, struct code_holders *holders);

void code_holders_deinit(struct code_holders *holders);
