// Shares out the table of each site among the runs of one method.
#pragma once

#include "pgo/profile.h"

typedef VECTOR(const struct pgo_method *) pgo_run_list;

// `records` starts as a copy of the first run's. It gets every run's sites, in new values.
MUST_CHECK struct error *pgo_merge_sites(struct pgo_profile *profile, const pgo_run_list *runs,
                                         pgo_record_list *records);

// A sum that outgrows 32 bits becomes the runtime's wide kind of the same counter.
static inline void pgo_set_count(struct pgo_record *counter, uint64_t count)
{
    counter->values[0] = count;
    if (count > UINT32_MAX)
        counter->kind = (uint32_t)pgo_role(counter) << PGO_ROLE_SHIFT | STORAGE_U64;
}

static inline int pgo_compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
