// What an object retains is all that it dominates: what would be collected with it.
#pragma once

#include "heap/heap_graph.h"

MUST_CHECK struct error *heap_graph_need_retention(struct heap_graph *graph);

static inline uint64_t retained_bytes(const struct retention *retention, uint32_t place)
{
    return retention->sums[place + retention->tree.spans[place]] - retention->sums[place];
}

static inline uint64_t own_bytes(const struct retention *retention, uint32_t place)
{
    return retention->sums[place + 1] - retention->sums[place];
}

// Totals by type of what the object at `place` retains, itself included. An object's `retained` counts unless
// another of its type dominates it. Where `only` is set, other objects are left out.
MUST_CHECK struct error *retention_by_type(const struct heap_graph *graph, uint32_t place,
                                           const struct object_set *only, type_total_list *totals);

// The places of at most `limit` children of `place`: those that retain most, largest first.
MUST_CHECK struct error *retention_largest_children(const struct retention *retention, uint32_t place,
                                                    uint64_t limit, node_list *children);
