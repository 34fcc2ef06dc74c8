// The runtime's chained hash tables of types.
#pragma once

#include "contracts/runtime.h"

// Adds the address of each entry, linked by its field `next`. While a table grows, one can come twice.
// On failure the list keeps those before the fault.
MUST_CHECK struct error *hash_table_entries(struct runtime *runtime, uint64_t buckets, enum layout_entry next,
                                            address_list *entries);
