// A directed graph of numbered nodes, and searches of it. None of them recurses. They take a target only to
// report progress and to see an interrupt.
#pragma once

#include "target/target.h"

// Zero-initialise it.
struct digraph {
    uint32_t node_count;
    uint32_t *first; // a node's edges end where the next one's begin
    uint32_t *targets;
};

void digraph_deinit(struct digraph *graph);

typedef VECTOR(uint32_t) node_list;

// Goes on breadth first from the nodes of `frontier`, which it empties. Each node that it reaches, and whose
// `origins` is still zero, gets the node that it was reached from.
MUST_CHECK struct error *digraph_spread(struct target *target, const struct digraph *graph,
                                        node_list *frontier, uint32_t *origins);

// The same from one node other than 0, which is its own origin. Of several origins that are equally near,
// each node gets the lowest, so the order of the edges does not matter.
MUST_CHECK struct error *digraph_spread_from(struct target *target, const struct digraph *graph,
                                             uint32_t start, uint32_t *origins);

// Calls target_progress, but seldom enough to cost nothing.
static inline struct error *digraph_progress(struct target *target, const char *activity, uint64_t done,
                                             uint64_t total)
{
    return done % (1 << 18) ? NULL : target_progress(target, activity, done, total + 1);
}
