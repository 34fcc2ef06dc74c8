#include "python/iterators.h"

enum { BYTES_PER_READ = 1 << 20 };

struct iterator {
    PyObject ob_base;
    struct link *link;
    uint64_t runtime_number;
    link_work *step;
    // A step that failed may have lost an item, so going on must not look like the whole.
    enum { ITERATOR_READY, ITERATOR_FAILED, ITERATOR_ENDED } state;
    struct object_search *search;
    PyObject *on_gaps;
    struct collection collection;
};

static PyTypeObject *iterator_class;

static struct iterator *create(struct link *link, const struct script_read *read, link_work *step)
{
    struct iterator *self = (struct iterator *)PyType_GenericAlloc(iterator_class, 0);
    if (self) {
        self->link = (struct link *)new_reference((PyObject *)link);
        self->runtime_number = read->runtime_number;
        self->step = step;
    }
    return self;
}

static void destroy(PyObject *object)
{
    struct iterator *self = (struct iterator *)object;
    self->link->core->object_search_destroy(self->search);
    self->link->core->collection_deinit(&self->collection);
    Py_DecRef(self->on_gaps);
    Py_DecRef((PyObject *)self->link);
    free_instance(object);
}

// The state is looked at inside the call, since another thread may have been in a step until then.
static struct error *take_step(struct link *link, const struct script_read *read, void *context,
                               PyObject **result)
{
    struct iterator *self = context;
    if (self->state == ITERATOR_FAILED)
        raise_code("stale", "this iterator has failed or was interrupted. Make another");
    if (self->state != ITERATOR_READY)
        return NULL;
    self->state = ITERATOR_FAILED;
    TRY(self->step(link, read, self, result));
    self->state = *result ? ITERATOR_READY : self->state;
    return NULL;
}

static PyObject *next(PyObject *object)
{
    struct iterator *self = (struct iterator *)object;
    if (self->state == ITERATOR_ENDED)
        return NULL;
    PyObject *item = link_read(self->link, self->runtime_number, take_step, self);
    if (!item && PyErr_Occurred())
        self->state = ITERATOR_FAILED;
    return item;
}

static bool tell_gaps(const struct iterator *self, const struct text *gaps)
{
    OWNED done = PyObject_CallFunction(self->on_gaps, "y#", gaps->data, (Py_ssize_t)gaps->length);
    return done;
}

static struct error *next_object(struct link *link, const struct script_read *read, void *context,
                                 PyObject **result)
{
    struct iterator *self = context;
    struct value value = {0};
    TRY(link->core->object_search_next(self->search, &value.object));
    if (value.object) {
        *result = value_wrap(link, read->runtime_number, &value);
        return NULL;
    }
    CLEANUP(text_deinit) struct text gaps = {0};
    TRY(link->core->object_search_conclude(self->search, &gaps));
    link->core->object_search_destroy(TAKE(self->search));
    if (tell_gaps(self, &gaps))
        self->state = ITERATOR_ENDED;
    return NULL;
}

struct search_request {
    const char *type_name;
    int takes_derived;
    PyObject *on_gaps;
};

static struct error *begin_search(struct link *link, const struct script_read *read, void *context,
                                  PyObject **result)
{
    const struct search_request *request = context;
    OWNED object = (PyObject *)create(link, read, next_object);
    struct iterator *self = (struct iterator *)object;
    if (!self)
        return NULL;
    CLEANUP(text_deinit) struct text gaps = {0};
    self->on_gaps = new_reference(request->on_gaps);
    TRY(link->core->object_search_create(read->session, request->type_name, request->takes_derived, &gaps,
                                         &self->search));
    *result = tell_gaps(self, &gaps) ? TAKE(object) : NULL;
    return NULL;
}

static PyObject *objects(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct link *link;
    struct search_request request;
    if (!PyArg_ParseTuple(arguments, "O!zpO", link_class, &link, &request.type_name, &request.takes_derived,
                          &request.on_gaps))
        return NULL;
    return link_read(link, 0, begin_search, &request);
}

static struct error *convert_place(struct link *link, const struct script_read *read,
                                   const struct place *place, PyObject **result)
{
    struct value value;
    TRY(link->core->value_at(read->runtime, place, &value));
    return value_convert(link, read, &value, result);
}

static struct error *next_item(struct link *link, const struct script_read *read, void *context,
                               PyObject **result)
{
    struct iterator *self = context;
    struct collection_item item;
    bool is_found;
    TRY(link->core->collection_next(&self->collection, &item, &is_found));
    if (!is_found) {
        self->state = ITERATOR_ENDED;
        return NULL;
    }
    if (!collection_has_keys(&self->collection))
        return convert_place(link, read, &item.value, result);
    OWNED key = NULL;
    OWNED value = NULL;
    TRY(convert_place(link, read, &item.key, &key));
    if (key)
        TRY(convert_place(link, read, &item.value, &value));
    *result = value ? PyTuple_Pack(2, key, value) : NULL;
    return NULL;
}

struct collection_request {
    struct py_value *owner;
    unsigned long long start;
};

static struct error *open_collection(const struct script_read *read, const struct collection_request *request,
                                     struct collection *collection)
{
    TRY(value_resolve(request->owner, read->runtime));
    return request->owner->link->core->collection_open(read->runtime, &request->owner->value, collection);
}

static struct error *begin_items(struct link *link, const struct script_read *read, void *context,
                                 PyObject **result)
{
    const struct collection_request *request = context;
    OWNED object = (PyObject *)create(link, read, next_item);
    if (!object)
        return NULL;
    struct collection *collection = &((struct iterator *)object)->collection;
    TRY(open_collection(read, request, collection));
    TRY(link->core->collection_skip(collection, request->start));
    *result = TAKE(object);
    return NULL;
}

static bool is_byte_array(const struct collection *collection)
{
    return collection->kind == COLLECTION_ARRAY && collection->shape.rank == 1 &&
           collection->first.storage == ELEMENT_U1 && !collection->first.type->is_enum;
}

// A collection that has given no item has nothing to release.
static struct error *read_shape(struct link *link, const struct script_read *read, void *context,
                                PyObject **result)
{
    (void)link;
    struct collection collection = {0};
    TRY(open_collection(read, context, &collection));
    if (!collection.kind) {
        *result = new_reference(Py_None);
        return NULL;
    }
    uint32_t rank = collection.kind == COLLECTION_ARRAY ? collection.shape.rank : 1;
    OWNED lengths = PyTuple_New(rank);
    for (uint32_t i = 0; lengths && i < rank; i++) {
        PyObject *length =
            PyLong_FromUnsignedLongLong(rank > 1 ? collection.shape.lengths[i] : collection.count);
        if (!length || PyTuple_SetItem(lengths, i, length) != 0)
            return NULL;
    }
    const char *form = collection_has_keys(&collection) ? "pairs"
                       : is_byte_array(&collection)     ? "bytes"
                                                        : "items";
    *result = lengths ? Py_BuildValue("sO", form, lengths) : NULL;
    return NULL;
}

static struct error *read_bytes(struct link *link, const struct script_read *read, void *context,
                                PyObject **result)
{
    struct collection array = {0};
    TRY(open_collection(read, context, &array));
    uint64_t count = is_byte_array(&array) ? array.count : 0;
    *result = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)count);
    for (uint64_t done = 0; *result && done < count; done += BYTES_PER_READ)
        TRY(link->core->target_read(read->runtime->target, array.first.address + done,
                                    PyBytes_AsString(*result) + done, MIN(count - done, BYTES_PER_READ)));
    return NULL;
}

static PyObject *ask_collection(PyObject *arguments, link_work *work)
{
    struct collection_request request = {0};
    if (!PyArg_ParseTuple(arguments, "O!|K", value_class, &request.owner, &request.start))
        return NULL;
    return link_read(request.owner->link, request.owner->runtime_number, work, &request);
}

static PyObject *items(PyObject *module, PyObject *arguments)
{
    (void)module;
    return ask_collection(arguments, begin_items);
}

static PyObject *shape(PyObject *module, PyObject *arguments)
{
    (void)module;
    return ask_collection(arguments, read_shape);
}

static PyObject *array_bytes(PyObject *module, PyObject *arguments)
{
    (void)module;
    return ask_collection(arguments, read_bytes);
}

bool iterators_add_to(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"objects", objects, METH_VARARGS, NULL},
        {"items", items, METH_VARARGS, NULL},
        {"shape", shape, METH_VARARGS, NULL},
        {"array_bytes", array_bytes, METH_VARARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_new, refuse_creation},
                                  {Py_tp_dealloc, destroy},
                                  {Py_tp_iter, PyObject_SelfIter},
                                  {Py_tp_iternext, next},
                                  {0}};
    static PyType_Spec spec = {"clrlens._clrlens.Walk", sizeof(struct iterator), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    return add_class(module, &spec, &iterator_class) && PyModule_AddFunctions(module, functions) == 0;
}
