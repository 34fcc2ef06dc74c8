// Who awaits whom: the heap's tasks and async methods, each linked to what continues when it completes.
#pragma once

#include "hang/async_site.h"
#include "heap/heap_walk.h"

struct async_node {
    uint64_t address;
    uint64_t task; // that its completion completes: itself, but for runtime async; zero if there is none
    struct async_site *site;
    struct async_link *waiters; // in the order in which they were added
    struct async_link *awaited;
    uint32_t flags; // of that task
    bool is_async;  // a method, or the task of one that is running
    bool is_found;  // by the walk, as opposed to only as a continuation
    bool is_top;    // a stack begins here: it awaits no other node, or it stands for a cycle
    uint8_t marks;
    size_t visit; // for whoever prints
    size_t depth;
};

struct async_link {
    struct async_node *node;
    struct async_link *next;
};

typedef VECTOR(struct async_node *) async_node_list;

// Zero-initialise the rest.
struct async_graph {
    struct task_reader reader;
    bool has_completed;
    // Consumes what could not be read, and returns it only if it is fatal.
    struct error *(*tolerate)(void *context, struct error *error);
    void *context;
    async_node_list nodes; // in the order of the heap
    struct map entries;    // by an object's address: the node at which it continues
};

void async_graph_deinit(struct async_graph *graph);

MUST_CHECK struct error *async_graph_build(struct async_graph *graph, const struct gc_heap *heap,
                                           struct walk_report *report);

// Gives the mark to every node whose stack holds a node that has it. The two lowest bits are free for this.
MUST_CHECK struct error *async_graph_spread_mark(struct async_graph *graph, uint8_t mark);
