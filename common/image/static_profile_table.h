// The part of a ReadyToRun image that holds the profile with which it was compiled.
#pragma once

#include "base/vector.h"
#include "image/native_signature.h"

struct static_profile_entry {
    struct native_method method;
    struct span records; // for pgo_packed_parse; methods with equal profiles share them
};

typedef VECTOR(struct static_profile_entry) static_profile_entry_list;

// The entries point into `part` and the arena. On failure the list keeps those before the fault.
MUST_CHECK struct error *static_profile_table_parse(struct span part, struct arena *arena,
                                                    static_profile_entry_list *entries);
