// The edges that the JIT leaves without a counter, because their counts follow from the others.
#pragma once

#include "image/il_flow.h"

// Sets the flags of those edges. `in_tree` has one for each edge, and starts out clear.
MUST_CHECK struct error *spanning_tree_find(const struct il_flow *flow, bool *in_tree);
