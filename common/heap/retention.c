#include "heap/retention.h"

#include "base/cleanup.h"
#include "base/large_array.h"
#include "heap/object_set.h"

static void count_holds(const struct digraph *edges, struct retention *retention)
{
    const struct dominator_tree *tree = &retention->tree;
    for (uint32_t node = 0; node < edges->node_count; node++) {
        uint32_t from = tree->places[node];
        for (uint32_t edge = edges->first[node]; (from || !node) && edge < edges->first[node + 1]; edge++) {
            uint32_t to = tree->places[edges->targets[edge]];
            if (!tree->parents[to] && from - to >= tree->spans[to] && retention->holds[to] < 2)
                retention->holds[to]++;
        }
    }
}

static struct error *build(struct heap_graph *graph, struct retention *retention)
{
    TRY(heap_graph_need_forward(graph));
    TRY(dominator_tree_build(graph->runtime->target, &graph->forward, &retention->tree));
    TRY(large_array_create(&retention->holds, retention->tree.count));
    count_holds(&graph->forward, retention);
    TRY(large_array_create(&retention->types, retention->tree.count));
    TRY(large_array_create(&retention->sums, (size_t)retention->tree.count + 1));
    TRY(heap_graph_describe(graph, retention->tree.places, retention->types, retention->sums + 1));
    for (uint32_t place = 0; place < retention->tree.count; place++)
        retention->sums[place + 1] += retention->sums[place];
    return NULL;
}

struct error *heap_graph_need_retention(struct heap_graph *graph)
{
    struct error *error = graph->retention.sums ? NULL : build(graph, &graph->retention);
    if (error)
        retention_deinit(&graph->retention);
    return error;
}

struct error *retention_by_type(const struct heap_graph *graph, uint32_t place, const struct object_set *only,
                                type_total_list *totals)
{
    const struct retention *retention = &graph->retention;
    LARGE_ARRAY(uint32_t, covered); // by type: the end of what its last counted object dominates
    TRY(large_array_create(&covered, graph->index.totals.count));
    vector_foreach (known, &graph->index.totals)
        TRY(vector_push(totals, (struct type_total){.type = known->type}));
    for (uint32_t at = MAX(place, 1); at < place + retention->tree.spans[place]; at++) {
        if (only && !object_set_has_node(only, retention->tree.nodes[at]))
            continue;
        uint32_t type = retention->types[at];
        totals->items[type].count++;
        totals->items[type].bytes += own_bytes(retention, at);
        if (at >= covered[type]) {
            totals->items[type].retained += retained_bytes(retention, at);
            covered[type] = at + retention->tree.spans[at];
        }
    }
    return NULL;
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct retention *retention = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    if (retained_bytes(retention, a) != retained_bytes(retention, b))
        return retained_bytes(retention, a) > retained_bytes(retention, b) ? -1 : 1;
    return (a > b) - (a < b);
}

static void keep_largest(const struct retention *retention, uint64_t limit, node_list *children)
{
    if (children->count)
        qsort_r(children->items, children->count, sizeof *children->items, compare_places, (void *)retention);
    children->count = MIN(children->count, limit);
}

struct error *retention_largest_children(const struct retention *retention, uint32_t place, uint64_t limit,
                                         node_list *children)
{
    const uint32_t *spans = retention->tree.spans;
    uint64_t least = 0;
    for (uint32_t child = place + 1; limit && child < place + spans[place]; child += spans[child]) {
        if (retained_bytes(retention, child) > least)
            TRY(vector_push(children, child));
        if (children->count / 2 > limit) {
            keep_largest(retention, limit, children);
            least = retained_bytes(retention, children->items[limit - 1]);
        }
    }
    keep_largest(retention, limit, children);
    return NULL;
}
