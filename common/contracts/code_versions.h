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

// The tier of a body in a code heap. TIER_UNKNOWN while the runtime has yet to publish it.
MUST_CHECK struct error *code_body_tier(struct runtime *runtime, const struct method_desc *method,
                                        uint64_t code, enum tier *tier);

// Whether another body has taken this one's place, so that no new call can come to it. An OSR body lasts as
// long as the one whose loop leads into it.
MUST_CHECK struct error *code_body_is_superseded(struct runtime *runtime, const struct method_desc *method,
                                                 uint64_t code, bool *is_superseded);

// "tier0", "osr" and so on, as JSON has them. NULL for TIER_UNKNOWN.
const char *tier_name(enum tier tier);

MUST_CHECK struct error *tiers_check(struct runtime *runtime);
