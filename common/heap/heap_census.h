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
};

static inline bool filter_accepts(const struct object_filter *filter, const struct heap_range *range,
                                  const struct heap_object *object)
{
    return !(filter->skipped_generations >> range->generation & 1) && object->address >= filter->start &&
           object->address <= filter->end - 1 && object->size >= filter->min_size &&
           (!filter->max_size || object->size <= filter->max_size);
}

struct type_total {
    uint64_t bytes;
    uint64_t count;
    const struct object_type *type;
};

// By the types' indexes, with empty entries between, until totals_rank.
typedef VECTOR(struct type_total) type_total_list;

MUST_CHECK struct error *totals_add(type_total_list *totals, struct type_total more);

// Leaves the types that have objects, in ascending order of their bytes.
void totals_rank(type_total_list *totals);

MUST_CHECK struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                                     const struct object_filter *filter, type_total_list *totals,
                                     struct walk_report *report);
