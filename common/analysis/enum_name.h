// The names of an enum's values.
#pragma once

#include "analysis/exact_type.h"
#include "base/text.h"

// Appends what ToString gives: "Red", or for flags "Read, Write". Appends nothing if that would be a number.
MUST_CHECK struct error *enum_name_append(struct runtime *runtime, const struct exact_type *type,
                                          uint64_t bits, struct text *name);
