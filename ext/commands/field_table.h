// SOS's table of a type's fields.
#pragma once

#include "commands/value_output.h"

// `fields`, with the values of the statics, and those of `instance` unless that is NULL. `depth` is as for
// value_put. What cannot be read becomes a warning.
MUST_CHECK struct error *field_table_put(struct value_printer *printer, const struct exact_type *type,
                                         const struct value *instance, unsigned depth);
