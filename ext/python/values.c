#include "python/values.h"

#include "python/scalars.h"

// Of a key in the link's members. The bits below are those of an exact_type's address.
enum { NAME_NUMBER_SHIFT = 48, MAX_NAME_NUMBERS = 1 << 15 };

PyTypeObject *value_class;

// Each name that has been a field's, with its number.
static PyObject *name_numbers;

PyObject *value_wrap(struct link *link, uint64_t runtime_number, const struct value *value)
{
    struct py_value *self = (struct py_value *)PyType_GenericAlloc((PyTypeObject *)package.object_class, 0);
    if (self) {
        self->link = (struct link *)new_reference((PyObject *)link);
        self->runtime_number = runtime_number;
        self->value = *value;
    }
    return (PyObject *)self;
}

struct error *value_resolve(struct py_value *self, struct runtime *runtime)
{
    struct value value;
    if (self->value.type)
        return NULL;
    TRY(self->link->core->value_of_object(runtime, self->value.object, &value));
    self->value = value;
    return NULL;
}

static struct error *convert(struct link *link, const struct script_read *read, const struct value *value,
                             bool takes_builder, PyObject **result)
{
    CLEANUP(script_value_deinit) struct script_value found = {0};
    TRY(link->core->script_value_read(read->runtime, value, takes_builder, &found));
    *result =
        is_python_value(&found) ? python_value(&found) : value_wrap(link, read->runtime_number, &found.value);
    return NULL;
}

struct error *value_convert(struct link *link, const struct script_read *read, const struct value *value,
                            PyObject **result)
{
    return convert(link, read, value, false, result);
}

static PyObject *read_value(PyObject *value, link_work *work, void *context)
{
    const struct py_value *self = (struct py_value *)value;
    return link_read(self->link, self->runtime_number, work, context);
}

struct field_request {
    struct py_value *owner;
    PyObject *name;
    int is_raw;
};

// Gives zero for a name that has no number.
static uint64_t member_key(const struct field_request *request)
{
    PyObject *number = PyDict_GetItem(name_numbers, request->name);
    uint64_t type = (uintptr_t)request->owner->value.type;
    return number && !(type >> NAME_NUMBER_SHIFT)
               ? type | (uint64_t)PyLong_AsLong(number) << NAME_NUMBER_SHIFT
               : 0;
}

// Gives NULL after raising.
static struct error *learn_member(struct link *link, struct runtime *runtime,
                                  const struct field_request *request, const struct member **member)
{
    OWNED utf8 = PyUnicode_AsUTF8String(request->name);
    char *name;
    if (!utf8 || PyBytes_AsStringAndSize(utf8, &name, NULL) != 0)
        return NULL;
    const struct member *found;
    struct error *error = link->core->script_field_find(runtime, request->owner->value.type, name, &found);
    if (error && error->code == ERROR_NOT_FOUND) {
        raise_code("no_field", error->message);
        link->core->error_destroy(TAKE(error));
        return NULL;
    }
    TRY(error);
    if (!PyDict_GetItem(name_numbers, request->name) && PyDict_Size(name_numbers) < MAX_NAME_NUMBERS) {
        OWNED number = PyLong_FromSsize_t(PyDict_Size(name_numbers));
        if (!number || PyDict_SetItem(name_numbers, request->name, number) != 0)
            return NULL;
    }
    *member = found;
    uint64_t key = member_key(request);
    return key ? link->core->map_put(&link->members, key, (void *)found) : NULL;
}

static struct error *read_field(struct link *link, const struct script_read *read, void *context,
                                PyObject **result)
{
    const struct field_request *request = context;
    TRY(value_resolve(request->owner, read->runtime));
    const struct member *member = map_get(&link->members, member_key(request));
    if (!member)
        TRY(learn_member(link, read->runtime, request, &member));
    if (!member)
        return NULL;
    struct value value;
    TRY(link->core->script_field_read(read->runtime, &request->owner->value, member, &value));
    if (!request->is_raw || value.kind == VALUE_NULL)
        return value_convert(link, read, &value, result);
    *result = value_wrap(link, read->runtime_number, &value);
    return NULL;
}

static PyObject *get_attribute(PyObject *self, PyObject *name)
{
    int is_own = PySet_Contains(package.own_names, name);
    if (is_own)
        return is_own < 0 ? NULL : PyObject_GenericGetAttr(self, name);
    return read_value(self, read_field, &(struct field_request){(struct py_value *)self, name});
}

static PyObject *field(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct field_request request;
    if (!PyArg_ParseTuple(arguments, "O!Up", value_class, &request.owner, &request.name, &request.is_raw))
        return NULL;
    return read_value((PyObject *)request.owner, read_field, &request);
}

static PyObject *split_names(const struct text *names)
{
    OWNED list = PyList_New(0);
    for (size_t at = 0; list && at < names->length; at += strlen(names->data + at) + 1) {
        OWNED name = string_from_target(names->data + at);
        if (!name || PyList_Append(list, name) != 0)
            return NULL;
    }
    return list ? PyList_AsTuple(list) : NULL;
}

static struct error *read_field_names(struct link *link, const struct script_read *read, void *context,
                                      PyObject **result)
{
    struct py_value *self = context;
    TRY(value_resolve(self, read->runtime));
    link->field_names = link->field_names ? link->field_names : PyDict_New();
    OWNED key = link->field_names ? PyLong_FromVoidPtr((void *)self->value.type) : NULL;
    *result = key ? new_reference(PyDict_GetItem(link->field_names, key)) : NULL;
    if (!key || *result)
        return NULL;
    CLEANUP(text_deinit) struct text names = {0};
    TRY(link->core->script_field_names(read->runtime, self->value.type, &names));
    OWNED tuple = split_names(&names);
    *result = tuple && PyDict_SetItem(link->field_names, key, tuple) == 0 ? TAKE(tuple) : NULL;
    return NULL;
}

static struct error *read_plain(struct link *link, const struct script_read *read, void *context,
                                PyObject **result)
{
    struct py_value *self = context;
    TRY(value_resolve(self, read->runtime));
    return convert(link, read, &self->value, true, result);
}

static struct error *read_type_name(struct link *link, const struct script_read *read, void *context,
                                    PyObject **result)
{
    struct py_value *self = context;
    TRY(value_resolve(self, read->runtime));
    if (self->value.type->damage)
        return link->core->error_copy(self->value.type->damage);
    *result = string_from_target(self->value.type->name);
    return NULL;
}

static struct error *read_size(struct link *link, const struct script_read *read, void *context,
                               PyObject **result)
{
    struct py_value *self = context;
    uint64_t size;
    TRY(value_resolve(self, read->runtime));
    TRY(link->core->script_value_size(read->runtime, &self->value, &size));
    *result = PyLong_FromUnsignedLongLong(size);
    return NULL;
}

static struct error *read_static(struct link *link, const struct script_read *read, void *path,
                                 PyObject **result)
{
    struct value value;
    TRY(link->core->script_static_read(read->session, path, &value));
    return value_convert(link, read, &value, result);
}

static struct error *wrap_address(struct link *link, const struct script_read *read, void *address,
                                  PyObject **result)
{
    *result =
        value_wrap(link, read->runtime_number, &(struct value){.object = *(unsigned long long *)address});
    return NULL;
}

static PyObject *apply(link_work *work, PyObject *value)
{
    if (!PyObject_TypeCheck(value, value_class))
        return PyErr_Format(PyExc_TypeError, "%R is not a clrlens.Object", value);
    return read_value(value, work, value);
}

static PyObject *field_names(PyObject *module, PyObject *value)
{
    (void)module;
    return apply(read_field_names, value);
}

static PyObject *plain_value(PyObject *module, PyObject *value)
{
    (void)module;
    return apply(read_plain, value);
}

static PyObject *identity(PyObject *module, PyObject *arguments)
{
    (void)module;
    const struct py_value *self;
    if (!PyArg_ParseTuple(arguments, "O!", value_class, &self))
        return NULL;
    // A struct can begin where its first field does.
    const void *inner_type = self->value.object ? NULL : self->value.type;
    return Py_BuildValue("OKK", self->link, (unsigned long long)self->runtime_number,
                         (unsigned long long)(uintptr_t)inner_type);
}

static PyObject *static_value(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct link *link;
    char *path;
    return PyArg_ParseTuple(arguments, "O!s", link_class, &link, &path)
               ? link_read(link, 0, read_static, path)
               : NULL;
}

static PyObject *object_at(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct link *link;
    unsigned long long address;
    unsigned long long runtime_number;
    if (!PyArg_ParseTuple(arguments, "O!KK", link_class, &link, &address, &runtime_number))
        return NULL;
    return address ? link_read(link, runtime_number, wrap_address, &address)
                   : raise_code("not_found", "0 is the null reference, not an object");
}

static PyObject *get_address(PyObject *self, void *unused)
{
    (void)unused;
    const struct value *value = &((struct py_value *)self)->value;
    return PyLong_FromUnsignedLongLong(value->object ? value->object : value->data);
}

static PyObject *get_by_work(PyObject *self, void *work)
{
    return read_value(self, (link_work *)work, self);
}

static void destroy(PyObject *self)
{
    Py_DecRef((PyObject *)((struct py_value *)self)->link);
    free_instance(self);
}

bool values_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"field", field, METH_VARARGS, NULL},
        {"field_names", field_names, METH_O, NULL},
        {"plain_value", plain_value, METH_O, NULL},
        {"identity", identity, METH_VARARGS, NULL},
        {"static", static_value, METH_VARARGS, NULL},
        {"object_at", object_at, METH_VARARGS, NULL},
        {0},
    };
    static PyGetSetDef attributes[] = {
        {"address", get_address, NULL,
         "Where it is, or was. This alone can be read once the object is stale."},
        {"type_name", get_by_work, NULL, "Its actual type, named as in dumpheap.", read_type_name},
        {"byte_size", get_by_work, NULL, "Its own size, without what it refers to.", read_size},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_new, refuse_creation},
                                  {Py_tp_dealloc, destroy},
                                  {Py_tp_getattro, get_attribute},
                                  {Py_tp_getset, attributes},
                                  {0}};
    static PyType_Spec spec = {"clrlens._clrlens.Value", sizeof(struct py_value), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    name_numbers = name_numbers ? name_numbers : PyDict_New();
    return name_numbers && add_class(module, &spec, &value_class) &&
           PyModule_AddFunctions(module, functions) == 0;
}
