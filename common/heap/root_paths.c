#include "heap/root_paths.h"

#include "base/cleanup.h"
#include "base/large_array.h"

struct error *origins_create(struct heap_graph *graph, unsigned kinds, uint32_t **result)
{
    TRY(heap_graph_need_forward(graph));
    LARGE_ARRAY(uint32_t, origins);
    TRY(large_array_create(&origins, graph->index.node_count));
    CLEANUP(vector_deinit) node_list frontier = {0};
    const struct root *roots = graph->roots.all.items;
    for (uint32_t i = 0; i < graph->roots.all.count; i++) {
        if (i && roots[i].kind >= ROOT_STACK && roots[i].kind != roots[i - 1].kind)
            TRY(digraph_spread(graph->runtime->target, &graph->forward, &frontier, origins));
        if (!(kinds >> roots[i].kind & 1) || origins[roots[i].node])
            continue;
        origins[roots[i].node] = graph->index.node_count + i;
        TRY(vector_push(&frontier, roots[i].node));
    }
    TRY(digraph_spread(graph->runtime->target, &graph->forward, &frontier, origins));
    *result = TAKE(origins);
    return NULL;
}

struct error *heap_graph_need_origins(struct heap_graph *graph)
{
    return graph->origins ? NULL : origins_create(graph, ALL_ROOTS, &graph->origins);
}

struct error *origins_create_from(struct heap_graph *graph, uint32_t node, uint32_t **origins)
{
    TRY(heap_graph_need_forward(graph));
    CLEANUP(vector_deinit) node_list frontier = {0};
    TRY(vector_push(&frontier, node));
    TRY(large_array_create(origins, graph->index.node_count));
    (*origins)[node] = node;
    return digraph_spread(graph->runtime->target, &graph->forward, &frontier, *origins);
}

const struct root *root_of_origins(const struct heap_graph *graph, const uint32_t *origins, uint32_t node)
{
    while (node < graph->index.node_count)
        node = origins[node];
    return &graph->roots.all.items[node - graph->index.node_count];
}

struct error *root_path_from_origins(const struct heap_graph *graph, const uint32_t *origins, uint32_t node,
                                     struct root_path *path)
{
    path->root = root_of_origins(graph, origins, node);
    path->nodes.count = 0;
    for (; node < graph->index.node_count; node = origins[node])
        TRY(vector_push(&path->nodes, node));
    uint32_t *nodes = path->nodes.items;
    for (size_t low = 0, high = path->nodes.count; low + 1 < high; low++, high--) {
        uint32_t first = nodes[low];
        nodes[low] = nodes[high - 1];
        nodes[high - 1] = first;
    }
    return NULL;
}

// Many roots can share one long chain, so lengths are remembered at intervals along it.
static struct error *measure(const struct root_search *search, struct map *known, uint32_t node,
                             uint64_t *length)
{
    enum { INTERVAL = 256 };
    const char *remembered = NULL;
    uint64_t steps = 0;
    for (uint32_t at = node; at != search->node && !(remembered = map_get(known, at)); at = search->hops[at])
        steps++;
    *length = steps + (uintptr_t)remembered;
    for (uint64_t left = *length; steps--; left--, node = search->hops[node]) {
        if (left % INTERVAL == 0)
            TRY(map_put(known, node, (void *)(uintptr_t)left)); // NOLINT(performance-no-int-to-ptr)
    }
    return NULL;
}

struct error *root_search_run(struct heap_graph *graph, uint32_t node, unsigned kinds,
                              struct root_search *search)
{
    TRY(heap_graph_need_backward(graph));
    search->node = node;
    TRY(large_array_create_sparse(&search->hops, graph->index.node_count));
    TRY(digraph_spread_from(graph->runtime->target, &graph->backward, node, search->hops));
    CLEANUP(map_deinit) struct map lengths = {0};
    vector_foreach (root, &graph->roots.all) {
        uint64_t length;
        if (!(kinds >> root->kind & 1) || !search->hops[root->node])
            continue;
        TRY(measure(search, &lengths, root->node, &length));
        TRY(vector_push(&search->found,
                        (struct found_root){length << 32 | (uint64_t)(root - graph->roots.all.items), root}));
    }
    vector_sort(&search->found);
    return NULL;
}

struct error *root_search_path(const struct root_search *search, const struct root *root,
                               struct root_path *path)
{
    path->root = root;
    path->nodes.count = 0;
    for (uint32_t node = root->node;; node = search->hops[node]) {
        TRY(vector_push(&path->nodes, node));
        if (node == search->node)
            return NULL;
    }
}

void root_search_deinit(struct root_search *search)
{
    large_array_destroy(&search->hops);
    vector_deinit(&search->found);
}
