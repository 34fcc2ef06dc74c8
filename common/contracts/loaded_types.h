// The types that the runtime has loaded.
#pragma once

#include "contracts/type_handle.h"

// Adds the handles of all modules' own types, and of all instantiations, arrays and pointers. On failure the
// list keeps all that could be read.
MUST_CHECK struct error *loaded_types_list(struct runtime *runtime, address_list *handles);

// These give zero for a type that is not loaded, or that only a damaged table lists.
MUST_CHECK struct error *loaded_instantiation(struct runtime *runtime, uint64_t module, uint32_t token,
                                              const uint64_t *arguments, uint32_t count, uint64_t *handle);
// An array, pointer or reference. `rank` is zero for the last two.
MUST_CHECK struct error *loaded_type_around(struct runtime *runtime, enum element_type element, uint32_t rank,
                                            uint64_t inner, uint64_t *handle);
