// A type's name as users write it: any outer part may be left out, as may the `1 of a generic type, and a
// nested type may follow a dot or a slash.
#pragma once

#include "contracts/runtime.h"

enum pattern_match { MATCH_NONE, MATCH_END, MATCH_WHOLE };

enum pattern_match type_pattern_compare(const char *name, size_t length, struct span written);

MUST_CHECK struct error *type_pattern_match(struct runtime *runtime, uint64_t module, uint32_t token,
                                            struct span pattern, enum pattern_match *match);

static inline struct span pattern_of(const char *name, size_t length)
{
    return (struct span){(const uint8_t *)name, length};
}

// Whether it names the type or one of its base classes.
MUST_CHECK struct error *type_pattern_covers(struct runtime *runtime, uint64_t method_table,
                                             const char *pattern, bool *covers);
