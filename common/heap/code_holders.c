#include "heap/code_holders.h"

#include "base/cleanup.h"
#include "base/first_error.h"
#include "base/large_array.h"
#include "contracts/collectible.h"

#include <inttypes.h>

// Consumes `error`, which says why the member's object is unknown. An object of zero has been collected.
static struct error *add_member(const struct heap_graph *graph, struct error *error, uint64_t object,
                                node_list *live, struct code_holders *holders)
{
    uint32_t node = error ? 0 : object_index_node(&graph->index, object);
    if (!error && object && !node)
        error =
            error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is no object that the walk of the heap found", object);
    if (error) {
        holders->unknown++;
        return first_error_keep(&holders->gap, error);
    }
    if (node && graph->origins[node])
        return vector_push(live, node);
    holders->unrooted++;
    return NULL;
}

static struct error *type_of(const struct heap_graph *graph, uint32_t node, uint32_t *type)
{
    struct heap_object object;
    TRY(object_index_read(graph->runtime, &graph->index, node, &object));
    *type = object.type->index;
    return *type < graph->index.totals.count
               ? NULL
               : error_new(ERROR_NOT_READY, "the heap changed while it was read. Stop all threads first");
}

// path_groups_find takes every live object of some types, and tells paths apart by their types. So it is
// given origins in which only the members and their paths look alive. These paths step over other objects of
// the members' types, and over collectible types, of which each copy of an assembly has its own.
struct narrowing {
    const struct heap_graph *graph;
    bool *is_wanted; // by type
    uint32_t *origins;
    uint32_t *stops; // by node: the nearest on its path that is not stepped over, once that is known
};

static void narrowing_deinit(struct narrowing *narrowing)
{
    large_array_destroy(&narrowing->is_wanted);
    large_array_destroy(&narrowing->origins);
    large_array_destroy(&narrowing->stops);
}

static struct error *find_stop(struct narrowing *narrowing, uint32_t start, uint32_t *stop)
{
    const struct heap_graph *graph = narrowing->graph;
    uint32_t node = start;
    for (; node < graph->index.node_count && !narrowing->stops[node]; node = graph->origins[node]) {
        uint32_t type;
        TRY(type_of(graph, node, &type));
        if (!narrowing->is_wanted[type] && !graph->keepers[type]) {
            narrowing->stops[node] = node;
            break;
        }
    }
    *stop = node < graph->index.node_count ? narrowing->stops[node] : node;
    for (; start != node; start = graph->origins[start])
        narrowing->stops[start] = *stop;
    return NULL;
}

static struct error *group_paths(const struct heap_graph *graph, const node_list *members,
                                 struct path_groups *ways)
{
    if (!members->count)
        return NULL;
    uint32_t node_count = graph->index.node_count;
    CLEANUP(narrowing_deinit) struct narrowing narrowing = {graph};
    TRY(large_array_create(&narrowing.is_wanted, graph->index.totals.count));
    TRY(large_array_create(&narrowing.origins, node_count));
    TRY(large_array_create(&narrowing.stops, node_count));
    vector_foreach (member, members) {
        uint32_t type;
        TRY(type_of(graph, *member, &type));
        narrowing.is_wanted[type] = true;
        narrowing.stops[*member] = *member;
    }
    uint32_t *origins = narrowing.origins;
    vector_foreach (member, members) {
        for (uint32_t node = *member; node < node_count && !origins[node]; node = origins[node])
            TRY(find_stop(&narrowing, graph->origins[node], &origins[node]));
    }
    return path_groups_find(graph, origins, narrowing.is_wanted, ways);
}

struct error *dynamic_method_holders(struct heap_graph *graph, const struct code_share *group,
                                     struct code_holders *holders)
{
    TRY(heap_graph_need_origins(graph));
    CLEANUP(vector_deinit) node_list live = {0};
    CLEANUP(vector_deinit) address_list resolver = {0};
    vector_foreach (method, &group->members) {
        resolver.count = 0;
        struct error *error = collectible_method_keepers(graph->runtime, *method, &resolver);
        TRY(add_member(graph, error, resolver.count ? resolver.items[0] : 0, &live, holders));
    }
    return group_paths(graph, &live, &holders->ways);
}

// Until a context is told to unload, the runtime itself holds its allocator's object, and what matters is who
// holds the context. From then on it is the other way round.
static struct error *find_keeper(const struct heap_graph *graph, const struct code_share *allocator,
                                 uint64_t *object)
{
    const struct load_context *context = &allocator->context;
    uint32_t node = context->is_unloading ? 0 : object_index_node(&graph->index, context->object);
    *object = context->object;
    return node && graph->origins[node]
               ? NULL
               : collectible_allocator_keeper(graph->runtime, allocator->key, object);
}

struct error *allocator_holders(struct heap_graph *graph, const struct code_census *census,
                                const struct code_share *group, struct code_holders *holders)
{
    TRY(heap_graph_need_origins(graph));
    CLEANUP(vector_deinit) node_list live = {0};
    vector_foreach (allocator, &group->members) {
        uint64_t object;
        struct error *error = find_keeper(graph, map_get(&census->allocators.by_key, *allocator), &object);
        TRY(add_member(graph, error, object, &live, holders));
    }
    return group_paths(graph, &live, &holders->ways);
}

void code_holders_deinit(struct code_holders *holders)
{
    path_groups_deinit(&holders->ways);
    error_cleanup(&holders->gap);
}
