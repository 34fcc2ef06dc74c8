#include "heap/heap_graph.h"

#include "base/cleanup.h"
#include "base/large_array.h"
#include "contracts/collectible.h"

void retention_deinit(struct retention *retention)
{
    dominator_tree_deinit(&retention->tree);
    large_array_destroy(&retention->types);
    large_array_destroy(&retention->holds);
    large_array_destroy(&retention->sums);
}

static void destroy(void *object)
{
    struct heap_graph *graph = object;
    object_index_deinit(&graph->index);
    heap_roots_deinit(&graph->roots);
    large_array_destroy(&graph->keepers);
    large_array_destroy(&graph->broken.bits);
    digraph_deinit(&graph->forward);
    digraph_deinit(&graph->backward);
    large_array_destroy(&graph->origins);
    retention_deinit(&graph->retention);
    free(graph);
}

static struct error *find_keepers(struct heap_graph *graph)
{
    TRY(large_array_create(&graph->keepers, graph->index.totals.count));
    vector_foreach (total, &graph->index.totals) {
        uint64_t keeper = 0;
        if (!total->count || total->type->is_free)
            continue;
        TRY(heap_roots_note_gap(&graph->roots,
                                collectible_type_keeper(graph->runtime, total->type->method_table, &keeper),
                                "the loaders of collectible types"));
        graph->keepers[total->type->index] = object_index_node(&graph->index, keeper);
    }
    return NULL;
}

static struct error *build(struct heap_graph *graph)
{
    TRY(gc_heap_read(graph->runtime, &graph->heap));
    TRY(object_index_build(graph->runtime, graph->heap, &graph->index));
    TRY(heap_roots_read(graph->runtime, &graph->index, &graph->roots));
    TRY(find_keepers(graph));
    TRY(large_array_create(&graph->broken.bits, graph->index.node_count / 8 + 1));
    return runtime_adopt(graph->runtime, graph, destroy);
}

struct error *heap_graph_open(struct runtime *runtime, struct heap_graph **result)
{
    *result = map_get(&runtime->caches[CACHE_HEAP_GRAPH], 0);
    if (*result)
        return NULL;
    struct heap_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return error_no_memory();
    graph->runtime = runtime;
    struct error *error = build(graph);
    if (error) {
        destroy(graph);
        return error;
    }
    *result = graph;
    return map_put(&runtime->caches[CACHE_HEAP_GRAPH], 0, graph);
}

// One walk counts each node's edges, and a second puts them in place. Meanwhile `first[node + 1]` is the
// node's count, and then its next vacancy.
struct edge_table {
    struct digraph graph;
    uint64_t edge_count;
    bool is_backward;
};

static void edge_table_deinit(struct edge_table *table)
{
    digraph_deinit(&table->graph);
}

static void count_edges(void *context, const struct edge *edges, size_t count)
{
    struct edge_table *table = context;
    uint32_t *counts = table->graph.first + 1;
    __atomic_fetch_add(&table->edge_count, count, __ATOMIC_RELAXED);
    for (const struct edge *edge = edges; edge < edges + count; edge++)
        counts[table->is_backward ? edge->to : edge->from]++;
}

// A process that a debugger stops only in part can change between the walks.
static void place_edges(void *context, const struct edge *edges, size_t count)
{
    struct edge_table *table = context;
    uint32_t *vacancies = table->graph.first + 1;
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        uint32_t *vacancy = &vacancies[table->is_backward ? edge->to : edge->from];
        if (*vacancy < table->edge_count)
            table->graph.targets[(*vacancy)++] = table->is_backward ? edge->from : edge->to;
    }
}

static void visit_roots(const struct heap_graph *graph, const struct edge_visitor *visitor)
{
    const struct edge_table *table = visitor->context;
    for (size_t i = 0; i < graph->roots.all.count && !table->is_backward; i++)
        visitor->visit(visitor->context, &(struct edge){0, graph->roots.all.items[i].node}, 1);
}

static struct error *build_edges(struct heap_graph *graph, bool is_backward, struct digraph *result)
{
    CLEANUP(edge_table_deinit) struct edge_table table = {{graph->index.node_count}, 0, is_backward};
    const struct edge_source source = {graph->runtime, graph->heap,    &graph->index,
                                       &graph->roots,  graph->keepers, &graph->broken};
    TRY(large_array_create(&table.graph.first, (size_t)table.graph.node_count + 1));
    // Any thread may meet a reference to an object. Taking turns costs far less than an atomic for each edge.
    struct edge_visitor visitor = {count_edges, &table, !is_backward};
    visit_roots(graph, &visitor);
    TRY(edge_walk(&source, &visitor));
    if (table.edge_count > UINT32_MAX)
        return error_new(ERROR_UNSUPPORTED,
                         "the heap has more than the %u references that clrlens can follow", UINT32_MAX);
    for (uint32_t node = 0, sum = 0; node < table.graph.node_count; node++) {
        uint32_t count = table.graph.first[node + 1];
        table.graph.first[node + 1] = sum;
        sum += count;
    }
    TRY(large_array_create(&table.graph.targets, table.edge_count));
    visitor.visit = place_edges;
    visit_roots(graph, &visitor);
    TRY(edge_walk(&source, &visitor));
    for (uint32_t node = 0; node < table.graph.node_count; node++) {
        if (table.graph.first[node] > table.graph.first[node + 1])
            return error_new(ERROR_NOT_READY, "the heap changed while it was read. Stop all threads first");
    }
    *result = table.graph;
    table.graph = (struct digraph){0};
    return NULL;
}

struct error *heap_graph_need_forward(struct heap_graph *graph)
{
    return graph->forward.first ? NULL : build_edges(graph, false, &graph->forward);
}

struct error *heap_graph_need_backward(struct heap_graph *graph)
{
    return graph->backward.first ? NULL : build_edges(graph, true, &graph->backward);
}

struct description {
    const struct object_index *index;
    const uint32_t *places;
    uint32_t *types;
    uint64_t *sizes;
};

static struct error *describe_objects(void *context, unsigned walker, const struct heap_range *range,
                                      const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    const struct description *description = context;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        uint32_t node = object_index_node(description->index, object->address);
        uint32_t place = description->places ? description->places[node] : node;
        if (!place || object->type->index >= description->index->totals.count)
            continue;
        description->types[place] = object->type->index;
        if (description->sizes)
            description->sizes[place] = object->size;
    }
    return NULL;
}

struct error *heap_graph_describe(const struct heap_graph *graph, const uint32_t *places, uint32_t *types,
                                  uint64_t *sizes)
{
    struct description description = {&graph->index, places};
    description.types = types;
    description.sizes = sizes;
    struct heap_visitor visitor = {describe_objects, &description, true, 0, UINT64_MAX, "Measuring objects"};
    CLEANUP(walk_report_deinit) struct walk_report as_before = {0};
    return heap_walk(graph->runtime, graph->heap, &visitor, &as_before);
}
