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

struct type_total {
    uint64_t bytes;
    uint64_t count;
    const struct object_type *type;
    uint64_t retained; // where that was asked for
};

// By the types' indexes, with empty entries between, until totals_rank.
typedef VECTOR(struct type_total) type_total_list;

MUST_CHECK struct error *totals_add(type_total_list *totals, struct type_total more);

// Leaves the types that have objects, in ascending order of what they retain, and then of their bytes.
void totals_rank(type_total_list *totals, bool by_count);

// Totals that each walker keeps for itself. Zero-initialise it.
struct walker_totals {
    type_total_list of[MAX_WALKERS];
};

MUST_CHECK struct error *walker_totals_add(struct walker_totals *totals, unsigned walker,
                                           const struct heap_object *objects, size_t count);
MUST_CHECK struct error *walker_totals_merge(const struct walker_totals *parts, type_total_list *totals);
void walker_totals_deinit(struct walker_totals *totals);

MUST_CHECK struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                                     const struct object_filter *filter, type_total_list *totals,
                                     struct walk_report *report);
