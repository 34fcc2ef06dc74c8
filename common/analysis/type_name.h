// Names of types, as SOS prints them outside parameter lists.
#pragma once

#include "base/text.h"
#include "contracts/type_handle.h"

// The reflection form: Zoo.Cage`1+Door`1[[System.Int32, System.Private.CoreLib],[Zoo.Cat, Zoo]]
MUST_CHECK struct error *type_name_append(struct runtime *runtime, uint64_t handle, struct text *name);

// The bracketed arguments of that form alone.
MUST_CHECK struct error *type_arguments_append(struct runtime *runtime, struct type_list arguments,
                                               struct text *name);

// That form of a TypeDef that need not be loaded: its namespace, enclosing types and name.
MUST_CHECK struct error *type_def_name_append(struct runtime *runtime, uint64_t module, uint32_t token,
                                              struct text *name);

// Fails once a name is nested or grown beyond any real one, as with a type that contains itself.
MUST_CHECK struct error *name_check_limits(const struct text *name, unsigned depth);

// What an array, pointer or reference adds to the name of its inner type.
void type_suffix_append(const struct type *type, struct text *name);
