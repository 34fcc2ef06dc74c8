// The managed values that Python has types of its own for.
#pragma once

#include "python/python_glue.h"

#include "scripting/script_value.h"

static inline bool is_python_value(const struct script_value *found)
{
    return found->scalar || found->has_characters || found->value.kind == VALUE_NULL;
}

// Returns NULL after raising.
PyObject *python_value(struct script_value *found);
