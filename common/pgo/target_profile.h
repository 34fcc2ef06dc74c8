// Reads the profiles that a process has.
#pragma once

#include "contracts/runtime.h"
#include "pgo/profile.h"

struct pgo_query {
    struct runtime *runtime;
    struct pgo_profile *profile;
    bool for_file; // also give the names that the text format needs
    // Asked before a method is named. `token` has no row for a dynamic method. NULL takes all.
    bool (*wants)(void *context, uint64_t module, uint32_t token);
    // Consumes an error that spoils a part of the answer, and returns it if it is fatal. Takes NULL too.
    struct error *(*tolerate)(void *context, struct error *error);
    void *context;
};

// What instrumented code has counted in this process.
MUST_CHECK struct error *dynamic_profiles_add(const struct pgo_query *query);

// What the ReadyToRun images were compiled with, except for methods that the profile has already.
MUST_CHECK struct error *static_profiles_add(const struct pgo_query *query);

static inline bool pgo_query_wants(const struct pgo_query *query, uint64_t module, uint32_t token)
{
    return !query->wants || query->wants(query->context, module, token);
}

MUST_CHECK static inline struct error *pgo_tolerate(const struct pgo_query *query, struct error *error)
{
    return query->tolerate(query->context, error);
}
