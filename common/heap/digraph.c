#include "heap/digraph.h"

#include "base/cleanup.h"
#include "base/large_array.h"

static const char activity[] = "Following references";

void digraph_deinit(struct digraph *graph)
{
    large_array_destroy(&graph->first);
    large_array_destroy(&graph->targets);
}

static struct error *visit(const struct digraph *graph, uint32_t node, uint32_t *origins, node_list *next)
{
    for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
        uint32_t reached = graph->targets[edge];
        if (origins[reached])
            continue;
        origins[reached] = node;
        if (graph->first[reached] != graph->first[reached + 1])
            TRY(vector_push(next, reached));
    }
    return NULL;
}

static void advance(node_list *frontier, node_list *next)
{
    node_list spent = *frontier;
    *frontier = *next;
    *next = spent;
    next->count = 0;
}

struct error *digraph_spread(struct target *target, const struct digraph *graph, node_list *frontier,
                             uint32_t *origins)
{
    CLEANUP(vector_deinit) node_list next = {0};
    for (uint64_t done = 0; frontier->count; advance(frontier, &next)) {
        vector_foreach (node, frontier) {
            TRY(visit(graph, *node, origins, &next));
            TRY(digraph_progress(target, activity, ++done, graph->node_count));
        }
    }
    return target_progress(target, activity, 1, 1);
}

// Marks an origin that another node of the same frontier may yet replace. No node's number has this bit.
static const uint32_t unsettled = 1U << 31;

static struct error *offer(const struct digraph *graph, uint32_t node, uint32_t *origins, node_list *next)
{
    for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
        uint32_t reached = graph->targets[edge];
        if (!origins[reached])
            TRY(vector_push(next, reached));
        if (!origins[reached] || origins[reached] > (node | unsettled))
            origins[reached] = node | unsettled;
    }
    return NULL;
}

struct error *digraph_spread_from(struct target *target, const struct digraph *graph, uint32_t start,
                                  uint32_t *origins)
{
    CLEANUP(vector_deinit) node_list frontier = {0};
    CLEANUP(vector_deinit) node_list next = {0};
    TRY(vector_push(&frontier, start));
    origins[start] = start;
    for (uint64_t done = 0; frontier.count; advance(&frontier, &next)) {
        vector_foreach (node, &frontier) {
            TRY(offer(graph, *node, origins, &next));
            TRY(digraph_progress(target, activity, ++done, graph->node_count));
        }
        vector_foreach (node, &next)
            origins[*node] &= ~unsettled;
    }
    return target_progress(target, activity, 1, 1);
}
