// Counts and bytes by type.
#pragma once

#include "heap/object_type.h"

struct type_total {
    uint64_t bytes;
    uint64_t count;
    const struct object_type *type;
    uint64_t retained; // where that was asked for
};

// By the types' indexes, with empty entries between, until totals_rank.
typedef VECTOR(struct type_total) type_total_list;

MUST_CHECK struct error *totals_add(type_total_list *totals, struct type_total more);

// Leaves the types that have objects, in ascending order of what they retain, and then of their bytes.
void totals_rank(type_total_list *totals, bool by_count);
