// Finds loaded types by name, generic instantiations too.
#pragma once

#include "analysis/exact_type.h"

// Adds the MethodTables that `name` could mean. It is in the form of type_display_name or of
// type_name_append, after an optional "Module!". Spaces do not count, a nested type may follow a dot, C#'s
// keywords name their types, and generic arguments may be left out. Only the best kind of match is added:
// whole names; or else instantiations that have statics of their own; or else generic definitions.
MUST_CHECK struct error *types_named(struct runtime *runtime, const char *name, address_list *handles);

// Fails with ERROR_NOT_FOUND if there is none, and with ERROR_USAGE, which lists them, if there are several.
MUST_CHECK struct error *type_find(struct runtime *runtime, const char *name, const struct exact_type **type);
