#include "pgo/flow_doubts.h"

#include "base/cleanup.h"

// The runtime counts exactly up to this, and then samples, to within a few in a hundred.
enum { EXACT_UP_TO = 8192, SAMPLING_ERROR_DIVISOR = 16 };

static bool clearly_exceeds(uint64_t part, struct flow_count whole)
{
    uint64_t error = part > EXACT_UP_TO ? part / SAMPLING_ERROR_DIVISOR : 0;
    return count_is_known(whole) && part - error > whole.value;
}

static struct flow_count count_at(const struct il_flow *flow, const struct flow_counts *counts,
                                  uint32_t offset)
{
    const struct flow_block *block = vector_floor(&flow->blocks, offset);
    return block ? counts->blocks[block - flow->blocks.items] : (struct flow_count){0};
}

static bool saw_exceptions(const struct il_flow *flow, const struct flow_counts *counts,
                           const struct exception_clause *clause)
{
    uint64_t handled = count_at(flow, counts, clause->handler.start).value;
    if (clause->kind == CLAUSE_FINALLY)
        return clearly_exceeds(handled, count_at(flow, counts, clause->guarded.start));
    return handled || (clause->kind == CLAUSE_FILTER && count_at(flow, counts, clause->filter_start).value);
}

// The counter of a block's only edge lies at the start of that block, so it really counts the block.
static bool is_counted_on_entry(const struct flow_block *block, const struct flow_counts *counts)
{
    return block->edge_count == 1 && counts->edges[block->first_edge].state == COUNT_MEASURED;
}

// Follows the order in which counts were worked out: from the edge that a block's count gave, to its source.
static void doubt_derived_entry(const struct il_flow *flow, struct flow_counts *counts, size_t block)
{
    while (counts->derived_entries[block]) {
        uint32_t edge = counts->derived_entries[block] - 1;
        if (counts->edges[edge].is_doubtful || counts->edges[edge].state != COUNT_DERIVED)
            return;
        counts->edges[edge].is_doubtful = true;
        block = flow->edges.items[edge].from;
        if (counts->blocks[block].state != COUNT_DERIVED)
            return;
        counts->blocks[block].is_doubtful = true;
    }
}

// Some runs may have ended in this block.
static void doubt_block(const struct il_flow *flow, struct flow_counts *counts, size_t index)
{
    const struct flow_block *block = &flow->blocks.items[index];
    if (is_counted_on_entry(block, counts)) {
        struct flow_count *exit = &counts->edges[block->first_edge];
        exit->is_doubtful = exit->value > 0;
        if (exit->is_doubtful)
            doubt_derived_entry(flow, counts, flow->edges.items[block->first_edge].to);
    } else if (counts->blocks[index].state == COUNT_DERIVED && block->edge_count) {
        counts->blocks[index].is_doubtful = true;
        doubt_derived_entry(flow, counts, index);
    }
}

static struct error *doubt_guarded_blocks(const struct il_flow *flow, const clause_list *clauses,
                                          struct flow_counts *counts)
{
    // For each block, the furthest end of the ranges that begin there and saw exceptions.
    CLEANUP(free_pointer) uint32_t *ends = calloc(flow->blocks.count + 1, sizeof *ends);
    if (!ends)
        return error_no_memory();
    vector_foreach (clause, clauses) {
        const struct flow_block *first = vector_floor(&flow->blocks, clause->guarded.start);
        if (first && saw_exceptions(flow, counts, clause))
            ends[first - flow->blocks.items] = MAX(ends[first - flow->blocks.items], clause->guarded.end);
    }
    uint32_t end = 0;
    for (size_t i = 0; i < flow->blocks.count; i++) {
        end = MAX(end, ends[i]);
        if (flow->blocks.items[i].start < end)
            doubt_block(flow, counts, i);
    }
    return NULL;
}

// More runs set out for a block than came to it.
static struct error *doubt_lost_runs(const struct il_flow *flow, struct flow_counts *counts)
{
    CLEANUP(free_pointer) uint64_t *entering = calloc(flow->blocks.count + 1, sizeof *entering);
    if (!entering)
        return error_no_memory();
    const struct flow_edge *edges = flow->edges.items;
    for (size_t i = 0; i < flow->edges.count; i++)
        entering[edges[i].to] = saturated_sum(entering[edges[i].to], counts->edges[i].value);
    for (size_t i = 0; i < flow->edges.count; i++) {
        if (!clearly_exceeds(entering[edges[i].to], counts->blocks[edges[i].to]))
            continue;
        doubt_block(flow, counts, edges[i].from);
        doubt_block(flow, counts, edges[i].to);
        doubt_derived_entry(flow, counts, edges[i].to);
    }
    return NULL;
}

// Lost runs make a worked-out count too low, so zero says nothing.
static void drop_doubtful_zero(struct flow_count *count)
{
    if (count->is_doubtful && !count->value)
        count->state = COUNT_UNKNOWN;
}

struct error *flow_doubts_mark(const struct il_flow *flow, const clause_list *clauses, bool has_osr_code,
                               struct flow_counts *counts)
{
    if (!counts->fits)
        return NULL;
    TRY(doubt_guarded_blocks(flow, clauses, counts));
    TRY(doubt_lost_runs(flow, counts));
    size_t total = flow->blocks.count + flow->edges.count;
    bool has_run = false;
    for (size_t i = 0; i < total; i++)
        has_run |= counts->blocks[i].value > 0;
    counts->calls.is_doubtful =
        count_is_known(counts->calls) && (has_osr_code || (has_run && !counts->calls.value));
    // A call that did not return can have stopped counting anywhere.
    for (size_t i = 0; counts->calls.is_doubtful && i < flow->blocks.count; i++)
        doubt_block(flow, counts, i);
    for (size_t i = 0; i < total; i++) {
        counts->has_doubts |= counts->blocks[i].is_doubtful;
        drop_doubtful_zero(&counts->blocks[i]);
    }
    drop_doubtful_zero(&counts->calls);
    return NULL;
}
