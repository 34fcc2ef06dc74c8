#include "heap/type_totals.h"

#include <stdlib.h>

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
