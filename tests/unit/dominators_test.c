#include "base/large_array.h"
#include "heap/dominators.h"
#include "support/fake_memory.h"
#include "support/random.h"
#include "support/test.h"

enum { MAX_NODES = 120, MAX_DEGREE = 4 };

static struct target *quiet_target(void)
{
    memory_init((struct data_model){8});
    return memory_create_target();
}

static struct digraph empty_graph(uint32_t node_count, size_t edge_count)
{
    struct digraph graph = {node_count};
    assert_ok(large_array_create(&graph.first, node_count + 1));
    assert_ok(large_array_create(&graph.targets, edge_count));
    return graph;
}

// Near edges make deep trees, and far ones flat trees.
static struct digraph random_graph(uint64_t *seed)
{
    uint32_t count = 1 + (uint32_t)random_below(seed, MAX_NODES);
    uint32_t reach = 2 + (uint32_t)random_below(seed, random_below(seed, 2) ? 8 : count);
    uint32_t degree = 2 + (uint32_t)random_below(seed, MAX_DEGREE - 1);
    struct digraph graph = empty_graph(count, (size_t)count * MAX_DEGREE);
    for (uint32_t node = 0, edge = 0; node < count; node++) {
        for (uint64_t left = random_below(seed, degree) + (random_below(seed, 8) != 0); left; left--)
            graph.targets[edge++] =
                (node + 40 * count + (uint32_t)random_below(seed, reach) - reach / 3) % count;
        graph.first[node + 1] = edge;
    }
    return graph;
}

static void reach_without(const struct digraph *graph, uint32_t node, uint32_t removed, bool *reached)
{
    if (node == removed || reached[node])
        return;
    reached[node] = true;
    for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++)
        reach_without(graph, graph->targets[edge], removed, reached);
}

static void require_nesting(const struct dominator_tree *tree)
{
    for (uint32_t place = 1; place < tree->count; place++) {
        uint32_t parent = place - 1;
        while (parent + tree->spans[parent] <= place)
            parent--;
        require(tree->parents[place] == parent, "place %u has the parent %u", place, tree->parents[place]);
        require(tree->places[tree->nodes[place]] == place, "place %u has another's node", place);
    }
}

TEST_EACH(a_node_dominates_what_is_lost_without_it, 10)
{
    struct target *target = quiet_target();
    uint64_t seed = (uint64_t)_i;
    unsigned nested = 0;
    for (int round = 0; round < 200; round++) {
        CLEANUP(digraph_deinit) struct digraph graph = random_graph(&seed);
        CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};
        assert_ok(dominator_tree_build(target, &graph, &tree));
        require_nesting(&tree);
        bool reached[MAX_NODES] = {0};
        reach_without(&graph, 0, UINT32_MAX, reached);
        for (uint32_t removed = 1; removed < graph.node_count; removed++) {
            bool kept[MAX_NODES] = {0};
            reach_without(&graph, 0, removed, kept);
            uint32_t top = tree.places[removed];
            require((top != 0) == reached[removed], "round %d: node %u", round, removed);
            for (uint32_t node = 1; top && node < graph.node_count; node++) {
                bool is_below = tree.places[node] >= top && tree.places[node] < top + tree.spans[top];
                require(is_below == (reached[node] && !kept[node]), "round %d: %u over %u", round, removed,
                        node);
                nested += is_below && node != removed;
            }
        }
    }
    ck_assert_uint_gt(nested, 1000);
    target_destroy(target);
}

// A list whose last node refers to every node before it, and to as many leaves, which the root shares.
TEST(a_long_list_needs_no_stack)
{
    enum { LENGTH = 500000 };
    struct target *target = quiet_target();
    CLEANUP(digraph_deinit) struct digraph graph = empty_graph(2 * LENGTH + 1, (size_t)4 * LENGTH);
    uint32_t edge = 0;
    for (uint32_t node = 0; node < graph.node_count; node++) {
        if (node < LENGTH)
            graph.targets[edge++] = node + 1;
        for (uint32_t other = node ? 1 : LENGTH + 1;
             node % LENGTH == 0 && node <= LENGTH && other <= 2 * LENGTH; other++)
            graph.targets[edge++] = other;
        graph.first[node + 1] = edge;
    }
    CLEANUP(dominator_tree_deinit) struct dominator_tree tree = {0};
    assert_ok(dominator_tree_build(target, &graph, &tree));
    ck_assert_uint_eq(tree.count, 2 * LENGTH + 1);
    for (uint32_t node = 1; node <= 2 * LENGTH; node++)
        require(tree.nodes[tree.parents[tree.places[node]]] == (node <= LENGTH ? node - 1 : 0), "node %u",
                node);
    target_destroy(target);
}

// From the last node. Node 0 is no object, so edges to it are first turned to that one.
static void measure_paths(struct digraph *graph, uint32_t *lengths)
{
    uint32_t start = graph->node_count - 1;
    for (uint32_t edge = 0; edge < graph->first[graph->node_count]; edge++)
        graph->targets[edge] = graph->targets[edge] ? graph->targets[edge] : start;
    lengths[start] = 1;
    for (uint32_t length = 1; length < graph->node_count; length++) {
        for (uint32_t node = 0; node < graph->node_count; node++) {
            for (uint32_t edge = graph->first[node]; lengths[node] == length && edge < graph->first[node + 1];
                 edge++)
                lengths[graph->targets[edge]] += lengths[graph->targets[edge]] ? 0 : length + 1;
        }
    }
}

TEST_EACH(spreading_finds_shortest_paths, 4)
{
    struct target *target = quiet_target();
    uint64_t seed = (uint64_t)_i;
    for (int round = 0; round < 200; round++) {
        CLEANUP(digraph_deinit) struct digraph graph = random_graph(&seed);
        uint32_t start = graph.node_count - 1;
        uint32_t lengths[MAX_NODES] = {0};
        measure_paths(&graph, lengths);
        uint32_t origins[MAX_NODES] = {0};
        origins[start] = UINT32_MAX;
        CLEANUP(vector_deinit) node_list frontier = {0};
        assert_ok(vector_push(&frontier, start));
        assert_ok(digraph_spread(target, &graph, &frontier, origins));
        for (uint32_t node = 1; node < start; node++)
            require(lengths[node] == (origins[node] ? lengths[origins[node]] + 1 : 0), "round %d: node %u",
                    round, node);
    }
    target_destroy(target);
}

static uint32_t lowest_nearest_origin(const struct digraph *graph, const uint32_t *lengths, uint32_t wanted)
{
    for (uint32_t node = 1; node < graph->node_count; node++) {
        for (uint32_t edge = graph->first[node]; edge < graph->first[node + 1]; edge++) {
            if (graph->targets[edge] == wanted && lengths[node] && lengths[node] + 1 == lengths[wanted])
                return node;
        }
    }
    return 0;
}

TEST_EACH(spreading_from_one_node_takes_the_lowest_of_equal_paths, 4)
{
    struct target *target = quiet_target();
    uint64_t seed = (uint64_t)_i;
    for (int round = 0; round < 200; round++) {
        CLEANUP(digraph_deinit) struct digraph graph = random_graph(&seed);
        uint32_t start = graph.node_count - 1;
        uint32_t lengths[MAX_NODES] = {0};
        measure_paths(&graph, lengths);
        uint32_t origins[MAX_NODES] = {0};
        if (!start)
            continue; // the graph has no object
        assert_ok(digraph_spread_from(target, &graph, start, origins));
        for (uint32_t node = 1; node < start; node++)
            require(origins[node] == lowest_nearest_origin(&graph, lengths, node), "round %d: node %u", round,
                    node);
    }
    target_destroy(target);
}
