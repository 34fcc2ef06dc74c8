// The tables of codeheaps -stat.
#pragma once

#include "heap/code_census.h"
#include "output/writer.h"

// JSON gets every row. Text gets `limit` rows of a table, and one more for the sum of the rest.
MUST_CHECK struct error *code_growth_put(struct writer *out, const struct code_census *census,
                                         uint64_t limit);
