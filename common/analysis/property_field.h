// Which field a name from the source code means.
#pragma once

#include "analysis/type_members.h"

// Takes the name of a field, or of a property that only returns a field. As in C#, a derived class's member
// hides its base's. Fails with ERROR_NOT_FOUND, and says which fields there are.
MUST_CHECK struct error *member_by_source_name(struct runtime *runtime, const struct exact_type *type,
                                               const char *name, const struct member **member);
