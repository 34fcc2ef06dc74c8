#include "pgo/flow_counts.h"

#include "base/cleanup.h"
#include "pgo/spanning_tree.h"

struct tally {
    uint64_t entering;        // over the known edges
    uint32_t unknown_entries; // how many others enter,
    uint32_t unknown_entry;   // and the exclusive or of their indexes, which names the last one
    uint32_t unknown_exits;
};

struct solver {
    const struct il_flow *flow;
    struct flow_counts *counts;
    struct tally *tallies;
    VECTOR(uint32_t) pending;
};

static void solver_deinit(struct solver *solver)
{
    free(solver->tallies);
    vector_deinit(&solver->pending);
}

static void add_measured(struct flow_count *count, uint64_t value)
{
    *count = (struct flow_count){saturated_sum(count->value, value), COUNT_MEASURED};
}

// An added block leads to the start of the method or of a try. Gives NULL unless exactly one edge fits.
static const struct flow_edge *find_edge(const struct il_flow *flow, const struct flow_block *from,
                                         uint32_t to)
{
    const struct flow_edge *edges = &flow->edges.items[from->first_edge];
    if (!pgo_is_added_block(to)) {
        const struct flow_block *target = vector_floor(&flow->blocks, to);
        if (!target || target->start != to)
            return NULL;
        // The leave of a filter's handler is counted as a way back to that handler.
        if (from->edge_count == 1 && target->is_entry)
            return edges;
        uint64_t index = (uint64_t)(target - flow->blocks.items);
        const struct flow_edge *edge = sorted_floor(edges, from->edge_count, sizeof *edges, index);
        return edge && edge->to == index ? edge : NULL;
    }
    if (from->edge_count == 1)
        return edges;
    const struct flow_edge *found = NULL;
    for (uint32_t i = 0; i < from->edge_count; i++) {
        if (edges[i].to && !flow->blocks.items[edges[i].to].begins_try)
            continue;
        if (found)
            return NULL;
        found = &edges[i];
    }
    return found;
}

// A block that leaves the method or a handler is counted by a made-up edge back to the entry.
static bool place_counter(const struct il_flow *flow, const struct pgo_record *record,
                          struct flow_counts *counts)
{
    const struct flow_block *block = vector_floor(&flow->blocks, record->il_offset);
    if (!block || block->start != record->il_offset)
        return false;
    if (pgo_role(record) == ROLE_BLOCK || !block->edge_count) {
        add_measured(&counts->blocks[block - flow->blocks.items], record->values[0]);
        return true;
    }
    const struct flow_edge *edge = find_edge(flow, block, record->other);
    if (edge)
        add_measured(&counts->edges[edge - flow->edges.items], record->values[0]);
    return edge || pgo_is_added_block(record->other);
}

static struct flow_count sum_exits(const struct solver *solver, const struct flow_block *block)
{
    struct flow_count sum = {0,
                             block->edge_count || block->exit == EXIT_THROWS ? COUNT_IGNORED : COUNT_UNKNOWN};
    for (uint32_t i = 0; i < block->edge_count; i++) {
        struct flow_count exit = solver->counts->edges[block->first_edge + i];
        if (count_is_known(exit))
            sum = (struct flow_count){saturated_sum(sum.value, exit.value), COUNT_DERIVED};
    }
    return sum;
}

static struct error *settle_block(struct solver *solver, uint32_t index)
{
    const struct flow_block *block = &solver->flow->blocks.items[index];
    struct flow_count *count = &solver->counts->blocks[index];
    struct tally *tally = &solver->tallies[index];
    if (count->state == COUNT_UNKNOWN && !tally->unknown_exits)
        *count = sum_exits(solver, block);
    if (count->state == COUNT_UNKNOWN || block->is_entry || tally->unknown_entries != 1)
        return NULL;
    // Counters are sampled, and threads are caught between two, so a difference can fall below zero.
    solver->counts->edges[tally->unknown_entry] =
        (struct flow_count){count->value - MIN(count->value, tally->entering),
                            count->state == COUNT_IGNORED ? COUNT_IGNORED : COUNT_DERIVED};
    tally->unknown_entries = 0;
    solver->counts->derived_entries[index] = tally->unknown_entry + 1;
    uint32_t source = solver->flow->edges.items[tally->unknown_entry].from;
    return --solver->tallies[source].unknown_exits ? NULL : vector_push(&solver->pending, source);
}

static struct error *derive(const struct il_flow *flow, struct flow_counts *counts)
{
    CLEANUP(solver_deinit)
    struct solver solver = {flow, counts, calloc(flow->blocks.count, sizeof(struct tally))};
    if (!solver.tallies)
        return error_no_memory();
    for (uint32_t i = 0; i < flow->edges.count; i++) {
        struct tally *target = &solver.tallies[flow->edges.items[i].to];
        target->entering = saturated_sum(target->entering, counts->edges[i].value);
        if (counts->edges[i].state != COUNT_UNKNOWN)
            continue;
        target->unknown_entries++;
        target->unknown_entry ^= i;
        solver.tallies[flow->edges.items[i].from].unknown_exits++;
    }
    for (uint32_t i = 0; i < flow->blocks.count; i++)
        TRY(vector_push(&solver.pending, i));
    while (solver.pending.count)
        TRY(settle_block(&solver, solver.pending.items[--solver.pending.count]));
    return NULL;
}

// Code that the JIT has found to be dead, as after a test of a type argument, lacks its counters. Their
// places are those outside its tree, which is trusted only if every counter that does exist lies outside it
// too.
static struct error *zero_dead_code(const struct il_flow *flow, struct flow_counts *counts)
{
    CLEANUP(free_pointer) bool *in_tree = calloc(flow->edges.count + 1, sizeof *in_tree);
    if (!in_tree)
        return error_no_memory();
    TRY(spanning_tree_find(flow, in_tree));
    for (size_t i = 0; i < flow->edges.count; i++) {
        if (in_tree[i] && counts->edges[i].state == COUNT_MEASURED)
            return NULL;
    }
    for (size_t i = 0; i < flow->edges.count; i++) {
        if (!in_tree[i] && counts->edges[i].state == COUNT_UNKNOWN)
            counts->edges[i].state = COUNT_DERIVED;
    }
    for (size_t i = 0; i < flow->blocks.count; i++) {
        enum block_exit exit = flow->blocks.items[i].exit;
        if ((exit == EXIT_RETURNS || exit == EXIT_ENDS_HANDLER) && counts->blocks[i].state == COUNT_UNKNOWN)
            counts->blocks[i].state = COUNT_DERIVED;
    }
    return NULL;
}

// Calls are counted as they end.
static struct flow_count count_calls(const struct il_flow *flow, const struct flow_counts *counts)
{
    struct flow_count calls = {0};
    for (size_t i = 0; i < flow->blocks.count; i++) {
        enum block_exit exit = flow->blocks.items[i].exit;
        if (exit == EXIT_RETURNS && counts->blocks[i].state == COUNT_UNKNOWN)
            return (struct flow_count){0};
        if ((exit == EXIT_RETURNS || exit == EXIT_THROWS) && count_is_known(counts->blocks[i]))
            calls = (struct flow_count){saturated_sum(calls.value, counts->blocks[i].value), COUNT_DERIVED};
    }
    return calls;
}

struct error *flow_counts_solve(const struct il_flow *flow, const pgo_record_list *records,
                                struct flow_counts *counts)
{
    size_t total = flow->blocks.count + flow->edges.count;
    *counts = (struct flow_counts){.blocks = calloc(total + 1, sizeof *counts->blocks)};
    counts->derived_entries = calloc(flow->blocks.count + 1, sizeof *counts->derived_entries);
    if (!counts->blocks || !counts->derived_entries)
        return error_no_memory();
    counts->edges = counts->blocks + flow->blocks.count;
    if (!pgo_has_counts(records))
        return NULL;
    bool counts_edges = false;
    vector_foreach (record, records) {
        if (!pgo_is_counter(record) || pgo_is_added_block(record->il_offset))
            continue;
        counts_edges |= pgo_role(record) == ROLE_EDGE;
        counts->fits = place_counter(flow, record, counts);
        if (!counts->fits) {
            memset(counts->blocks, 0, total * sizeof *counts->blocks);
            return NULL;
        }
    }
    if (counts_edges) {
        TRY(zero_dead_code(flow, counts));
        TRY(derive(flow, counts));
    }
    counts->calls = count_calls(flow, counts);
    return NULL;
}

void flow_counts_deinit(struct flow_counts *counts)
{
    free(counts->blocks);
    free(counts->derived_entries);
}
