// The nested blocks that exception clauses make of a method's IL.
#pragma once

#include "image/exception_clause.h"

enum clause_part { CLAUSE_PART_TRY, CLAUSE_PART_FILTER, CLAUSE_PART_HANDLER };

struct il_block {
    struct code_range range;
    enum clause_part part;
    size_t clause; // its index
    size_t parent; // its index, or NO_BLOCK
    unsigned depth;
};

#define NO_BLOCK SIZE_MAX

typedef VECTOR(struct il_block) il_block_list;

// In the order in which they open. Clauses that guard the same range share one try block. Fails, and
// gives none, if they do not nest.
MUST_CHECK struct error *il_blocks_list(const clause_list *clauses, il_block_list *blocks);
