// Names of types as the heap commands of dotnet-dump print them: Shop.Cache<System.Int32,
// System.String>+Entry[]
#pragma once

#include "base/text.h"
#include "contracts/type_handle.h"

// The result belongs to the runtime. After a failure that is not fatal it is still set, to a stand-in.
MUST_CHECK struct error *type_display_name(struct runtime *runtime, uint64_t handle, const char **name);

// For a type that need not be loaded: a TypeDef or a TypeRef, and the names of its arguments.
MUST_CHECK struct error *token_display_name_append(struct runtime *runtime, uint64_t module, uint32_t token,
                                                   const char *const *arguments, uint32_t count,
                                                   struct text *name);
