// The top of the dominator tree by names alone, so that two heaps can be compared. A holder stands for all
// objects that are reached from roots of one name through the same types.
#pragma once

#include "heap/heap_graph.h"

enum { CENSUS_SIDES = 2 };

struct holder {
    const char *name; // of the root at the top, and of a type below
    struct holder *first_child;
    struct holder *next_sibling;
    uint64_t bytes[CENSUS_SIDES]; // retained
};

// Zero-initialise it. It outlasts the heaps.
struct holder_census {
    struct holder all;
    struct map by_path;
    struct arena arena;
    struct error *gap; // the first name that could not be read
};

MUST_CHECK struct error *holder_census_add(struct holder_census *census, struct heap_graph *graph,
                                           unsigned side);
void holder_census_deinit(struct holder_census *census);
