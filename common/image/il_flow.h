// The basic blocks of a method's IL and the edges between them, divided as the JIT does before it counts.
#pragma once

#include "image/exception_clause.h"

enum block_exit { EXIT_FLOWS_ON, EXIT_RETURNS, EXIT_THROWS, EXIT_ENDS_HANDLER };

struct flow_block {
    uint64_t start;
    uint32_t end;
    enum block_exit exit;
    uint32_t first_edge;
    uint32_t edge_count; // one for each distinct successor, by offset
    uint32_t references; // the cases of all edges that lead here
    bool is_entry;       // of the method, a handler or a filter
    bool begins_try;
};

struct flow_edge {
    uint64_t to; // indexes of blocks
    uint32_t from;
    uint32_t rank;  // as the JIT orders successors: a branch's target last, and a switch's default
    uint32_t cases; // how many ways of its instruction it stands for
};

struct il_flow {
    VECTOR(struct flow_block) blocks;
    VECTOR(struct flow_edge) edges;
};

// Release `flow` even after a failure.
MUST_CHECK struct error *il_flow_build(struct span code, const clause_list *clauses, struct il_flow *flow);
void il_flow_deinit(struct il_flow *flow);
