// Counts the heap's objects by type.
#pragma once

#include "heap/heap_walk.h"

// Which objects count. Zero-initialise it for all.
struct object_filter {
    uint64_t start; // of their addresses
    uint64_t end;   // zero for no limit, like max_size
    uint64_t min_size;
    uint64_t max_size;
    unsigned skipped_generations; // a bit for each
    bool has_heap;
    uint64_t heap;
    uint64_t region;
    const struct object_set *only;
};

bool filter_accepts(const struct object_filter *filter, const struct heap_range *range,
                    const struct heap_object *object);

MUST_CHECK struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                                     const struct object_filter *filter, type_total_list *totals,
                                     struct walk_report *report);
