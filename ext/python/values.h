// Managed objects and structs in Python, and the Python values of the rest.
#pragma once

#include "python/link.h"

// The base of clrlens.Object.
struct py_value {
    PyObject ob_base;
    struct link *link;
    uint64_t runtime_number;
    struct value value; // only `object` is set until it is first used
};

extern PyTypeObject *value_class;

bool values_add_to(PyObject *module);

// Always an Object.
PyObject *value_wrap(struct link *link, uint64_t runtime_number, const struct value *value);

// Reads the value's type if that is still to do.
MUST_CHECK struct error *value_resolve(struct py_value *self, struct runtime *runtime);

// What a field that holds the value reads as. See link_work for the results.
MUST_CHECK struct error *value_convert(struct link *link, const struct script_read *read,
                                       const struct value *value, PyObject **result);
