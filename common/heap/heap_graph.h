// The heap as a graph: objects are nodes, and node 0 refers to the roots. Each part is made when it is first
// asked for, and lasts as long as the runtime.
#pragma once

#include "heap/dominators.h"
#include "heap/edge_walk.h"

// See retention.h.
struct retention {
    struct dominator_tree tree;
    uint32_t *types; // by place
    uint8_t
        *holds; // by place, at the top: 2 if more than one root or object outside its own tree refers to it
    uint64_t *sums; // by place: the bytes of all objects before it
};

struct heap_graph {
    struct runtime *runtime;
    const struct gc_heap *heap;
    struct object_index index;
    struct heap_roots roots;
    uint32_t *keepers;
    struct broken_holders broken; // once there are edges
    struct digraph forward;
    struct digraph backward; // without node 0; a node's edges are in no order
    uint32_t *origins;       // see root_paths.h
    struct retention retention;
};

MUST_CHECK struct error *heap_graph_open(struct runtime *runtime, struct heap_graph **graph);

MUST_CHECK struct error *heap_graph_need_forward(struct heap_graph *graph);
MUST_CHECK struct error *heap_graph_need_backward(struct heap_graph *graph);

// Gives each object's type, as an index into `index.totals`, and optionally its size. With `places`, these go
// to the object's place, and objects without one are left out.
MUST_CHECK struct error *heap_graph_describe(const struct heap_graph *graph, const uint32_t *places,
                                             uint32_t *types, uint64_t *sizes);

static inline const struct object_type *heap_graph_type(const struct heap_graph *graph, uint32_t type)
{
    return graph->index.totals.items[type].type;
}

void retention_deinit(struct retention *retention);
