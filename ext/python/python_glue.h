// What the module's files share: references, and the calls back into the package.
#pragma once

#include <Python.h>

#include "base/cleanup.h"
#include "base/text.h"

#define OWNED CLEANUP(release_reference) PyObject *

static inline void release_reference(PyObject **object)
{
    Py_DecRef(*object);
}

static inline PyObject *new_reference(PyObject *object)
{
    Py_IncRef(object);
    return object;
}

// See `configure` in clrlens/_clrlens.pyi.
extern struct package {
    PyObject *object_class;
    PyObject *own_names;
    PyObject *make_error;
    PyObject *make_scalar;
    PyObject *warn;
} package;

PyObject *package_configure(PyObject *module, PyObject *arguments);

// These raise, and return NULL. `code` is an error code's name, "stale" or "no_field".
PyObject *raise_code(const char *code, const char *message);
PyObject *raise_core_error(const struct error *error);

// Names from the target need not be UTF-8.
PyObject *string_from_target(const char *string);

// Makes a class whose objects only this module can create, and adds it to the module.
bool add_class(PyObject *module, PyType_Spec *spec, PyTypeObject **type);
PyObject *refuse_creation(PyTypeObject *type, PyObject *arguments, PyObject *keywords);

// Ends the deallocator of such a class.
void free_instance(PyObject *self);
