// Counts are worked out as if every run of a block left it by an edge. This finds where that was not so.
#pragma once

#include "pgo/flow_counts.h"

// Marks the counts that exceptions or unfinished calls may have upset. `has_osr_code` tells that some call
// went on in code that may not count.
MUST_CHECK struct error *flow_doubts_mark(const struct il_flow *flow, const clause_list *clauses,
                                          bool has_osr_code, struct flow_counts *counts);
