// The CodeVersions contract: the bodies that a method has had, and how each was compiled.
#pragma once

#include "contracts/method_desc.h"

enum tier {
    TIER_UNKNOWN,
    TIER_READY_TO_RUN,
    TIER_0,
    TIER_0_INSTRUMENTED,
    TIER_OSR,
    TIER_1,
    TIER_1_INSTRUMENTED,
    TIER_OPTIMIZED, // outside tiering
    TIER_MIN_OPTS,  // outside tiering, as in a debug build
    TIER_COUNT,
};

struct code_version {
    uint64_t code;
    uint64_t node;       // zero for the first version
    uint64_t il_version; // zero unless a profiler or an edit replaced the IL
    bool is_current;
    bool is_ready_to_run;
};

typedef VECTOR(struct code_version) code_version_list;

// The versions that have managed code, oldest first. The result belongs to the runtime.
MUST_CHECK struct error *code_versions_list(struct runtime *runtime, const struct method_desc *method,
                                            const code_version_list **versions);

// The version that new calls reach, or NULL.
const struct code_version *code_version_current(const code_version_list *versions);

// The version whose code starts at `code`, or NULL while the runtime has yet to publish it.
const struct code_version *code_version_at(const code_version_list *versions, uint64_t code);

MUST_CHECK struct error *code_version_tier(struct runtime *runtime, const struct method_desc *method,
                                           const struct code_version *version, enum tier *tier);

MUST_CHECK struct error *tiers_check(struct runtime *runtime);
