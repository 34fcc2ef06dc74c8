// The part of a ReadyToRun image that holds the profile with which it was compiled.
#pragma once

#include "base/vector.h"
#include "image/native_signature.h"
#include "image/pgo_schema.h"

struct static_profile_entry {
    struct native_method method;
    struct span records; // for pgo_packed_parse; methods with equal profiles share them
};

typedef VECTOR(struct static_profile_entry) static_profile_entry_list;

// The entries point into `part` and the arena. On failure the list keeps those before the fault.
MUST_CHECK struct error *static_profile_table_parse(struct span part, struct arena *arena,
                                                    static_profile_entry_list *entries);

// Entries that all share one long profile would take time and memory without end. So `*total`, which starts
// at zero for each image, counts their records and values.
MUST_CHECK struct error *static_profile_records_parse(const struct static_profile_entry *entry,
                                                      struct arena *arena, size_t *total,
                                                      pgo_record_list *records);
