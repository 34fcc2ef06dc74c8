// Lengauer and Tarjan's algorithm with path compression. The shorter Semi-NCA takes quadratic time on a long
// list that ends in a table of shared objects.
#include "heap/dominators.h"

#include "base/cleanup.h"
#include "base/large_array.h"

static const char activity[] = "Finding dominators";

// A vertex is a node's number in the depth-first search.
struct search {
    struct target *target;
    const struct digraph *graph;
    uint32_t count;
    uint32_t *vertices; // by node
    // By vertex:
    uint32_t *nodes;
    uint32_t *ancestors; // its parent in the search, until paths are compressed
    uint32_t *semis;
    uint32_t *labels; // until it is processed, the first of its back edges
    uint32_t
        *doms; // in turn its next edge in the search, its bucket, its link in a bucket, and its dominator
    VECTOR(struct back_edge {
        uint32_t from;
        uint32_t next; // counted from 1
    }) back_edges;
};

static void search_deinit(struct search *search)
{
    large_array_destroy(&search->vertices);
    large_array_destroy(&search->nodes);
    large_array_destroy(&search->ancestors);
    large_array_destroy(&search->semis);
    large_array_destroy(&search->labels);
    large_array_destroy(&search->doms);
    vector_deinit(&search->back_edges);
}

// An edge from an earlier vertex bounds the semidominator at once.
static struct error *note_edge(struct search *search, uint32_t from, uint32_t to)
{
    if (from < to)
        search->semis[to] = MIN(search->semis[to], from);
    if (from <= to || !search->semis[to])
        return NULL;
    TRY(vector_push(&search->back_edges, (struct back_edge){from, search->labels[to]}));
    search->labels[to] = (uint32_t)search->back_edges.count;
    return NULL;
}

static struct error *search_depth_first(struct search *search)
{
    const struct digraph *graph = search->graph;
    search->count = 1;
    for (uint32_t vertex = 0, edge = graph->first[0];;) {
        if (edge == graph->first[search->nodes[vertex] + 1]) {
            search->doms[vertex] = 0;
            if (!vertex)
                return NULL;
            vertex = search->ancestors[vertex];
            edge = search->doms[vertex];
            continue;
        }
        uint32_t node = graph->targets[edge++];
        if (search->vertices[node] || !node) {
            TRY(note_edge(search, vertex, search->vertices[node]));
            continue;
        }
        uint32_t child = search->count++;
        search->vertices[node] = child;
        search->nodes[child] = node;
        search->ancestors[child] = search->semis[child] = vertex;
        search->doms[vertex] = edge;
        vertex = child;
        edge = graph->first[node];
        TRY(digraph_progress(search->target, activity, child, 2 * (uint64_t)graph->node_count));
    }
}

// The vertex with the least semidominator on the way up from `vertex`, among those after `current`.
static uint32_t evaluate(struct search *search, uint32_t vertex, uint32_t current)
{
    uint32_t *ancestors = search->ancestors;
    uint32_t *labels = search->labels;
    // On the way up each link is turned round, to show the way back.
    uint32_t below = 0;
    while (ancestors[vertex] > current) {
        uint32_t above = ancestors[vertex];
        ancestors[vertex] = below;
        below = vertex;
        vertex = above;
    }
    while (below) {
        uint32_t next = ancestors[below];
        ancestors[below] = ancestors[vertex];
        if (search->semis[labels[vertex]] < search->semis[labels[below]])
            labels[below] = labels[vertex];
        vertex = below;
        below = next;
    }
    return labels[vertex];
}

static void empty_bucket(struct search *search, uint32_t current)
{
    for (uint32_t waiting = search->doms[current], next; waiting; waiting = next) {
        next = search->doms[waiting];
        uint32_t least = evaluate(search, waiting, current);
        search->doms[waiting] = search->semis[least] < current ? least : current;
    }
}

static struct error *find_dominators(struct search *search)
{
    uint32_t *doms = search->doms;
    for (uint32_t vertex = search->count - 1; vertex; vertex--) {
        empty_bucket(search, vertex);
        uint32_t semi = search->semis[vertex];
        for (uint32_t link = search->labels[vertex]; link;) {
            const struct back_edge *edge = &search->back_edges.items[link - 1];
            uint32_t other = search->semis[evaluate(search, edge->from, vertex)];
            semi = MIN(semi, other);
            link = edge->next;
        }
        search->semis[vertex] = semi;
        search->labels[vertex] = vertex;
        if (semi == search->ancestors[vertex] || !semi) {
            doms[vertex] = semi;
        } else {
            doms[vertex] = doms[semi];
            doms[semi] = vertex;
        }
        uint64_t total = 2 * (uint64_t)search->count;
        TRY(digraph_progress(search->target, activity, total - vertex, total));
    }
    for (uint32_t vertex = 1; vertex < search->count; vertex++) {
        if (doms[vertex] != search->semis[vertex])
            doms[vertex] = doms[doms[vertex]];
    }
    return NULL;
}

// A dominator comes before all that it dominates, so one pass each way lays the tree out. The arrays that the
// search is done with are used again.
static void arrange(struct search *search, struct dominator_tree *tree)
{
    const uint32_t *doms = search->doms;
    uint32_t *spans = search->semis;
    for (uint32_t vertex = 0; vertex < search->count; vertex++)
        spans[vertex] = 1;
    for (uint32_t vertex = search->count - 1; vertex; vertex--)
        spans[doms[vertex]] += spans[vertex];
    uint32_t *places = search->labels;
    uint32_t *vacancies = spans; // once a vertex has its place: where its next child goes
    tree->spans = TAKE(search->ancestors);
    tree->spans[0] = tree->count = search->count;
    places[0] = 0;
    vacancies[0] = 1;
    for (uint32_t vertex = 1; vertex < search->count; vertex++) {
        uint32_t place = places[vertex] = vacancies[doms[vertex]];
        vacancies[doms[vertex]] += tree->spans[place] = spans[vertex];
        vacancies[vertex] = place + 1;
    }
    tree->parents = TAKE(search->semis);
    for (uint32_t vertex = 0; vertex < search->count; vertex++)
        tree->parents[places[vertex]] = places[doms[vertex]];
    tree->nodes = TAKE(search->doms);
    tree->places = TAKE(search->vertices);
    for (uint32_t vertex = 0; vertex < search->count; vertex++) {
        tree->nodes[places[vertex]] = search->nodes[vertex];
        tree->places[search->nodes[vertex]] = places[vertex];
    }
}

struct error *dominator_tree_build(struct target *target, const struct digraph *graph,
                                   struct dominator_tree *tree)
{
    CLEANUP(search_deinit) struct search search = {target, graph};
    uint32_t **arrays[] = {&search.vertices, &search.nodes,  &search.ancestors,
                           &search.semis,    &search.labels, &search.doms};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        TRY(large_array_create(arrays[i], graph->node_count));
    TRY(search_depth_first(&search));
    TRY(find_dominators(&search));
    TRY(target_progress(target, activity, 1, 1));
    arrange(&search, tree);
    return NULL;
}

void dominator_tree_deinit(struct dominator_tree *tree)
{
    large_array_destroy(&tree->places);
    large_array_destroy(&tree->nodes);
    large_array_destroy(&tree->parents);
    large_array_destroy(&tree->spans);
}
