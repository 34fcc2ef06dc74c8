// The places in a method at which a profile samples types, targets or values.
#pragma once

#include "pgo/profile.h"

enum pgo_site_kind {
    PGO_VIRTUAL,
    PGO_INTERFACE,
    PGO_DELEGATE,
    PGO_CAST,
    PGO_VALUE,
    PGO_VIRTUAL_OR_CAST, // only the IL tells these apart
    PGO_CALL,            // a static profile does not say of which kind
    PGO_SITE_KINDS,
};

struct pgo_site {
    uint32_t il_offset;
    enum pgo_site_kind kind;
    struct pgo_record *counter; // NULL in a static profile
    struct pgo_record *table;
};

struct site_share {
    uint64_t value; // a handle's number, unless the site is a PGO_VALUE
    uint32_t samples;
    double percent;
};

// The commonest comes first. A static profile keeps only that, and no samples.
struct site_shares {
    uint32_t samples;
    uint32_t count;
    struct site_share items[MAX_PGO_RECORD_VALUES];
};

// Whether a site begins at this record of the method.
bool pgo_site_at(const struct pgo_method *method, size_t index, struct pgo_site *site);

void pgo_site_shares(const struct pgo_site *site, struct site_shares *shares);

// The runtime stops counting at a site once its table is full.
static inline bool pgo_site_is_full(const struct pgo_site *site)
{
    return site->counter->values[0] >= site->table->count;
}

// The sum of its counters. A method of one block has none, and gets the most that one of its sites counted.
uint64_t pgo_method_heat(const struct pgo_method *method);
