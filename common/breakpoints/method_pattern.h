// Type.Method as users write it, which is not always what the compiler has called the method.
#pragma once

#include "breakpoints/type_pattern.h"

// Appends the name without generic arguments, in either kind of brackets. The brackets that begin a
// compiler's name, as in <Main>$ and <>c, stay. Returns false if they do not pair up.
bool name_append_bare(const char *name, struct text *bare);

bool name_has_arguments(const char *name);

// The better match is the greater.
enum method_match {
    METHOD_MATCH_NONE,
    METHOD_MATCH_IN_SOURCE, // an explicit implementation of an interface, or a local function
    METHOD_MATCH_EXACT,
};

// `pattern` is bare. `method` is the name in the metadata of one of the type's methods.
MUST_CHECK struct error *method_pattern_match(struct runtime *runtime, uint64_t module, uint32_t type,
                                              const char *method, const char *pattern,
                                              enum method_match *match);
