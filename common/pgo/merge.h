// Adds up the profiles of several runs.
#pragma once

#include "pgo/profile.h"

// Merges the methods from `first_new` on, which are one file's, into those before it. Two profiles of a
// method whose counters are in different places cannot be added: the hotter stays, and `*conflicts` grows.
MUST_CHECK struct error *profile_merge(struct profile *profile, size_t first_new, size_t *conflicts);
