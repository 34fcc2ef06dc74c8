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

struct error *totals_add(type_total_list *totals, struct type_total more)
{
    while (more.type->index >= totals->count)
        TRY(vector_push(totals, (struct type_total){0}));
    struct type_total *total = &totals->items[more.type->index];
    total->bytes += more.bytes;
    total->count += more.count;
    total->type = more.type;
    return NULL;
}

static int compare_totals(const void *left, const void *right)
{
    const struct type_total *a = left;
    const struct type_total *b = right;
    if (a->retained != b->retained)
        return a->retained < b->retained ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? -1 : 1;
    return (a->type->method_table > b->type->method_table) - (a->type->method_table < b->type->method_table);
}

static int compare_counts(const void *left, const void *right)
{
    const struct type_total *a = left;
    const struct type_total *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    return compare_totals(left, right);
}

void totals_rank(type_total_list *totals, bool by_count)
{
    size_t kept = 0;
    vector_foreach (total, totals) {
        if (total->count)
            totals->items[kept++] = *total;
    }
    totals->count = kept;
    if (kept)
        qsort(totals->items, kept, sizeof *totals->items, by_count ? compare_counts : compare_totals);
}

struct error *walker_totals_add(struct walker_totals *totals, unsigned walker,
                                const struct heap_object *objects, size_t count)
{
    for (const struct heap_object *object = objects; object < objects + count; object++)
        TRY(totals_add(&totals->of[walker], (struct type_total){object->size, 1, object->type}));
    return NULL;
}

struct error *walker_totals_merge(const struct walker_totals *parts, type_total_list *totals)
{
    for (size_t i = 0; i < MAX_WALKERS; i++) {
        vector_foreach (total, &parts->of[i]) {
            if (total->count)
                TRY(totals_add(totals, *total));
        }
    }
    return NULL;
}

void walker_totals_deinit(struct walker_totals *totals)
{
    for (size_t i = 0; i < MAX_WALKERS; i++)
        vector_deinit(&totals->of[i]);
}

struct census {
    const struct object_filter *filter; // NULL for all
    struct walker_totals *totals;
};

static struct error *count_objects(void *context, unsigned walker, const struct heap_range *range,
                                   const struct heap_object *objects, size_t count)
{
    struct census *census = context;
    if (!census->filter)
        return walker_totals_add(census->totals, walker, objects, count);
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        if (filter_accepts(census->filter, range, object))
            TRY(walker_totals_add(census->totals, walker, object, 1));
    }
    return NULL;
}

struct error *heap_census(struct runtime *runtime, const struct gc_heap *heap,
                          const struct object_filter *filter, type_total_list *totals,
                          struct walk_report *report)
{
    bool is_selective = filter->start || filter->end || filter->min_size || filter->max_size ||
                        filter->skipped_generations || filter->has_heap || filter->region || filter->only;
    CLEANUP(walker_totals_deinit) struct walker_totals parts = {0};
    struct census census = {is_selective ? filter : NULL, &parts};
    struct heap_visitor visitor = {
        count_objects,     &census, true, filter->start, filter->end ? filter->end : UINT64_MAX,
        "Counting objects"};
    TRY(heap_walk(runtime, heap, &visitor, report));
    return walker_totals_merge(&parts, totals);
}
