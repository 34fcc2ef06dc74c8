// Visits all the ways in which one object keeps another alive: its references, dependent handles, and the
// loader of a collectible type. A static field that is a root is no reference of the array that stores it.
#pragma once

#include "heap/heap_roots.h"

struct edge {
    uint32_t from;
    uint32_t to;
};

// The objects that have a reference which cannot be read, or leads to no object.
struct broken_holders {
    bool has_any;
    uint8_t *bits; // by node
};

struct edge_source {
    struct runtime *runtime;
    const struct gc_heap *heap;
    const struct object_index *index;
    const struct heap_roots *roots;
    const uint32_t *keepers; // by type: the node of its collectible loader, or zero
    struct broken_holders *broken;
};

struct edge_visitor {
    // The edges of one object come in order, but objects in no order.
    void (*visit)(void *context, const struct edge *edges, size_t count);
    void *context;
    bool is_parallel; // otherwise the threads take turns at `visit`
};

MUST_CHECK struct error *edge_walk(const struct edge_source *source, const struct edge_visitor *visitor);
