// Finds types and methods by name.
#pragma once

#include "contracts/runtime.h"

struct name_match {
    uint32_t type_token;
    uint32_t method_token; // zero for a type
    uint64_t address;      // of the MethodTable or MethodDesc; zero if it is not loaded
};

typedef VECTOR(struct name_match) name_match_list;

// Whether `pattern` is "*", or the module's path, file name or assembly name, in any letter case.
MUST_CHECK struct error *module_matches(struct runtime *runtime, uint64_t module, const char *pattern,
                                        bool *matches);

// `name` is Namespace.Type or Namespace.Type.Method. Nested types follow a + or a /, and the `1 of a
// generic type may be left out.
MUST_CHECK struct error *name_search(struct runtime *runtime, uint64_t module, const char *name,
                                     name_match_list *matches);
