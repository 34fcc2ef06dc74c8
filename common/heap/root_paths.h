// Which objects are alive, and the paths that lead from roots to them.
#pragma once

#include "heap/heap_graph.h"

enum { ALL_ROOTS = (1 << ROOT_KIND_COUNT) - 1, STACK_ROOTS = 1 << ROOT_STACK | 1 << ROOT_CONSERVATIVE };

// Origins give each live object one shortest path, from the most lasting kind of root that reaches it:
// statics and handles, then stacks, then the finalizer queue. An object's origin is the node before it, or
// the graph's count of nodes plus the index of its root; zero if it is dead. `kinds` has a bit for each kind
// of root.
MUST_CHECK struct error *origins_create(struct heap_graph *graph, unsigned kinds, uint32_t **origins);

// The graph's own, for all roots.
MUST_CHECK struct error *heap_graph_need_origins(struct heap_graph *graph);

// Marks all that one object keeps alive, and itself.
MUST_CHECK struct error *origins_create_from(struct heap_graph *graph, uint32_t node, uint32_t **origins);

// Zero-initialise it.
struct root_path {
    const struct root *root;
    node_list nodes; // from the root's object on
};

static inline void root_path_deinit(struct root_path *path)
{
    vector_deinit(&path->nodes);
}

// For a live object.
MUST_CHECK struct error *root_path_from_origins(const struct heap_graph *graph, const uint32_t *origins,
                                                uint32_t node, struct root_path *path);
const struct root *root_of_origins(const struct heap_graph *graph, const uint32_t *origins, uint32_t node);

// All the roots that reach one object. Zero-initialise it.
struct root_search {
    uint32_t node;
    uint32_t *hops; // by node: the next on a shortest path to the object, or zero
    VECTOR(struct found_root {
        uint64_t order; // the length of its path, and then its index
        const struct root *root;
    }) found; // in order
};

MUST_CHECK struct error *root_search_run(struct heap_graph *graph, uint32_t node, unsigned kinds,
                                         struct root_search *search);
MUST_CHECK struct error *root_search_path(const struct root_search *search, const struct root *root,
                                          struct root_path *path);
void root_search_deinit(struct root_search *search);
