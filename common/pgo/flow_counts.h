// How often each block and edge of a method ran. The JIT counts only the edges outside a spanning tree of
// the flow graph. The rest follow from the leaves up, since what enters a block also leaves it.
#pragma once

#include "image/il_flow.h"
#include "pgo/profile.h"

enum count_state {
    COUNT_UNKNOWN,
    COUNT_MEASURED,
    COUNT_DERIVED,
    COUNT_IGNORED, // it leads only to a throw, which the JIT does not count; others take it for zero
};

struct flow_count {
    uint64_t value;
    enum count_state state;
    bool is_doubtful; // a counted edge may then be too high, and any other count too low
};

struct flow_counts {
    bool fits; // whether there are counters, and all lie on this graph. If not, all is unknown.
    struct flow_count calls;
    struct flow_count *blocks; // by the graph's indexes
    struct flow_count *edges;  // they follow the blocks in memory
    uint32_t *derived_entries; // for each block, one more than the edge that was worked out from it, or zero
    bool has_doubts;
};

static inline bool count_is_known(struct flow_count count)
{
    return count.state == COUNT_MEASURED || count.state == COUNT_DERIVED;
}

// Release `counts` even after a failure.
MUST_CHECK struct error *flow_counts_solve(const struct il_flow *flow, const pgo_record_list *records,
                                           struct flow_counts *counts);
void flow_counts_deinit(struct flow_counts *counts);

// The JIT adds empty blocks of its own, such as before a try, and counters name those by a number.
static inline bool pgo_is_added_block(uint32_t il_offset)
{
    return il_offset > INT32_MAX;
}
