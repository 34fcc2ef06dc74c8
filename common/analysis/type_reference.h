// Follows a TypeRef to the module that defines its type.
#pragma once

#include "contracts/runtime.h"

struct type_token {
    uint64_t module;
    uint32_t token;
};

// Makes a TypeRef a TypeDef. It stays as it is if its assembly is not loaded, and so does a TypeDef.
MUST_CHECK struct error *type_reference_follow(struct runtime *runtime, struct type_token *type);

// The MethodTable of a type of the core library's namespace System, or zero if it is not loaded.
MUST_CHECK struct error *system_type_find(struct runtime *runtime, const char *name, struct type_token *type,
                                          uint64_t *handle);
