// The instance fields of the RuntimeTypeSystem contract.
#pragma once

#include "contracts/object.h"

// The reference in a field of the object, or of one of its base classes. Fails with ERROR_NOT_FOUND if it
// has no such field.
MUST_CHECK struct error *object_reference_field(struct runtime *runtime, uint64_t object, const char *name,
                                                uint64_t *reference);

MUST_CHECK struct error *fields_check(struct runtime *runtime);
