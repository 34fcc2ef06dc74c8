#include "heap/heap_census.h"

#include "base/cleanup.h"
#include "heap/object_set.h"

bool filter_accepts(const struct object_filter *filter, const struct heap_range *range,
                    const struct heap_object *object)
{
    return !(filter->skipped_generations >> range->generation & 1) && object->address >= filter->start &&
           object->address <= filter->end - 1 && object->size >= filter->min_size &&
           (!filter->max_size || object->size <= filter->max_size) &&
           (!filter->has_heap || range->heap == filter->heap) &&
           (!filter->region || range->region == filter->region) &&
           (!filter->only || object_set_has(filter->only, object->address));
}

struct census {
    const struct object_filter *filter;
    type_total_list totals[MAX_WALKERS];
};

static void census_deinit(struct census *census)
{
    for (size_t i = 0; i < MAX_WALKERS; i++)
        vector_deinit(&census->totals[i]);
}

static struct error *count_objects(void *context, unsigned walker, const struct heap_range *range,
                                   const struct heap_object *objects, size_t count)
{
    struct census *census = context;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        if (filter_accepts(census->filter, range, object))
            TRY(totals_add(&census->totals[walker], (struct type_total){object->size, 1, object->type}));
    }
    return NULL;
}

struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                          const struct object_filter *filter, type_total_list *totals,
                          struct walk_report *report)
{
    bool is_selective = filter->start || filter->end || filter->min_size || filter->max_size ||
                        filter->skipped_generations || filter->has_heap || filter->region || filter->only;
    CLEANUP(census_deinit) struct census census = {filter};
    struct heap_visitor visitor = {is_selective ? count_objects : NULL,
                                   &census,
                                   true,
                                   filter->start,
                                   filter->end ? filter->end : UINT64_MAX,
                                   "Counting objects",
                                   is_selective ? NULL : totals};
    TRY(heap_walk(runtime, heap, &visitor, report));
    for (size_t i = 0; i < MAX_WALKERS; i++) {
        vector_foreach (total, &census.totals[i]) {
            if (total->count)
                TRY(totals_add(totals, *total));
        }
    }
    return NULL;
}
