// The table of a profile's top functions.
#pragma once

#include "output/writer.h"
#include "profile/profile.h"

enum profile_order { BY_SELF, BY_TOTAL };

// JSON has every function; `rows` limits the text.
MUST_CHECK struct error *profile_put_top(struct writer *out, const struct profile *profile,
                                         enum profile_order order, uint64_t rows);
