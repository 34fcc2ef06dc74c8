// For a list that goes on past what it cannot read, and reports the first fault at its end.
#pragma once

#include "base/error.h"

// Consumes `error`, and returns it only if it is fatal.
MUST_CHECK static inline struct error *first_error_keep(struct error **first, struct error *error)
{
    if (!error || error_is_fatal(error) || *first)
        return error_unless_fatal(error);
    *first = error;
    return NULL;
}
