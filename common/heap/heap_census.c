#include "heap/heap_census.h"

#include "base/cleanup.h"

struct census {
    const struct object_filter *filter;
    bool accepts_all;
    type_total_list totals[MAX_WALKERS];
};

static void census_deinit(struct census *census)
{
    for (size_t i = 0; i < MAX_WALKERS; i++)
        vector_deinit(&census->totals[i]);
}

struct error *totals_add(type_total_list *totals, struct type_total more)
{
    while (more.type->index >= totals->count)
        TRY(vector_push(totals, (struct type_total){0}));
    struct type_total *total = &totals->items[more.type->index];
    *total = (struct type_total){total->bytes + more.bytes, total->count + more.count, more.type};
    return NULL;
}

static int compare_totals(const void *left, const void *right)
{
    const struct type_total *a = left;
    const struct type_total *b = right;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return (a->type->method_table > b->type->method_table) - (a->type->method_table < b->type->method_table);
}

void totals_rank(type_total_list *totals)
{
    size_t kept = 0;
    vector_foreach (total, totals) {
        if (total->count)
            totals->items[kept++] = *total;
    }
    totals->count = kept;
    if (kept)
        qsort(totals->items, kept, sizeof *totals->items, compare_totals);
}

static struct error *count_objects(void *context, unsigned walker, const struct heap_range *range,
                                   const struct heap_object *objects, size_t count)
{
    struct census *census = context;
    type_total_list *totals = &census->totals[walker];
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        if (census->accepts_all || filter_accepts(census->filter, range, object))
            TRY(totals_add(totals, (struct type_total){object->size, 1, object->type}));
    }
    return NULL;
}

struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                          const struct object_filter *filter, type_total_list *totals,
                          struct walk_report *report)
{
    bool is_selective =
        filter->start || filter->end || filter->min_size || filter->max_size || filter->skipped_generations;
    CLEANUP(census_deinit) struct census census = {filter, !is_selective};
    struct heap_visitor visitor = {count_objects, &census, true, filter->start,
                                   filter->end ? filter->end : UINT64_MAX};
    TRY(heap_walk(runtime, heap, &visitor, report));
    for (size_t i = 0; i < MAX_WALKERS; i++) {
        vector_foreach (total, &census.totals[i]) {
            if (total->count)
                TRY(totals_add(totals, *total));
        }
    }
    return NULL;
}
