#include "python/python_glue.h"

struct package package;

PyObject *package_configure(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct package given;
    if (!PyArg_ParseTuple(arguments, "O!O!OOO", &PyType_Type, &given.object_class, &PyFrozenSet_Type,
                          &given.own_names, &given.make_error, &given.make_scalar, &given.warn))
        return NULL;
    // They are never released, since the interpreter may need them to its last moment.
    Py_IncRef(arguments);
    package = given;
    return new_reference(Py_None);
}

PyObject *string_from_target(const char *string)
{
    return PyUnicode_DecodeUTF8(string, (Py_ssize_t)strlen(string), "replace");
}

PyObject *raise_code(const char *code, const char *message)
{
    OWNED text = string_from_target(message);
    OWNED exception = text ? PyObject_CallFunction(package.make_error, "sO", code, text) : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    return NULL;
}

PyObject *raise_core_error(const struct error *error)
{
    return error->code == ERROR_NO_MEMORY ? PyErr_NoMemory()
                                          : raise_code(error_code_name(error->code), error->message);
}

// gdb's scripts and the package each import the module, and share its classes.
bool add_class(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = *type ? *type : (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyObject_SetAttrString(module, strrchr(spec->name, '.') + 1, (PyObject *)*type) == 0;
}

PyObject *refuse_creation(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)arguments;
    (void)keywords;
    return PyErr_Format(PyExc_TypeError, "only a session of clrlens can make a %S", type);
}

void free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DecRef((PyObject *)type);
}
