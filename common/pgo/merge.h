// Adds up the profiles of several runs, with the same result in any order of the files.
#pragma once

#include "pgo/profile.h"

struct merged_file {
    size_t end;      // the index after its last method
    size_t left_out; // how many of its methods could not be added
};

// The profile has the methods of each file in turn. Profiles of a method whose counters are in different
// places cannot be added: those that agree and are hottest together stay.
MUST_CHECK struct error *profile_merge(struct pgo_profile *profile, struct merged_file *files,
                                       size_t file_count);
