#include "python/adapter_host.h"

#include "base/cleanup.h"
#include "target/core_file.h"

#define OWNED CLEANUP(release) PyObject *

static void release(PyObject **object)
{
    Py_DecRef(*object);
}

// Takes the pending Python exception. Its `code` attribute, if any, names the error code.
static struct error *take_exception(void)
{
    bool interrupted = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    OWNED type = NULL;
    OWNED exception = NULL;
    OWNED traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (interrupted)
        return error_interrupted();
    OWNED description = PyObject_Str(exception);
    OWNED message = description ? PyUnicode_AsEncodedString(description, "utf-8", "replace") : NULL;
    OWNED name = message ? PyObject_GetAttrString(exception, "code") : NULL;
    PyErr_Clear();
    enum error_code code = ERROR_SYSTEM;
    for (unsigned known = 0; known < ERROR_CODE_COUNT && name && PyUnicode_Check(name); known++) {
        if (PyUnicode_CompareWithASCIIString(name, error_code_name(known)) == 0)
            code = known;
    }
    return error_new(code, "%s", message ? PyBytes_AsString(message) : "the debugger failed");
}

// Consumes `result`, which is NULL if the call raised.
static struct error *take_number(PyObject *result, uint64_t *value)
{
    OWNED owned = result;
    if (owned)
        *value = PyLong_AsUnsignedLongLongMask(owned);
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *read_memory(void *adapter, uint64_t address, void *buffer, size_t size)
{
    OWNED bytes = PyObject_CallMethod(adapter, "read", "Kn", (unsigned long long)address, (Py_ssize_t)size);
    if (!bytes)
        return take_exception();
    if (!PyBytes_Check(bytes) || (size_t)PyBytes_Size(bytes) != size)
        return error_unreadable(address);
    memcpy(buffer, PyBytes_AsString(bytes), size);
    return NULL;
}

static struct error *list_mappings(void *adapter, struct mapping_list *mappings)
{
    OWNED list = PyObject_CallMethod(adapter, "mappings", NULL);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++) {
        unsigned long long start;
        unsigned long long end;
        unsigned long long offset;
        const char *path;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "KKKy", &start, &end, &offset, &path))
            break;
        TRY(mapping_list_add(mappings, (struct mapping){start, end, offset, path}));
    }
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *list_threads(void *adapter, thread_list *threads)
{
    OWNED list = PyObject_CallMethod(adapter, "threads", NULL);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++)
        TRY(vector_push(threads, PyLong_AsUnsignedLongLongMask(PyList_GetItem(list, i))));
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *get_register(void *adapter, uint64_t thread, const char *name, uint64_t *value)
{
    return take_number(PyObject_CallMethod(adapter, "register", "Ks", (unsigned long long)thread, name),
                       value);
}

static struct error *stop(void *adapter, uint64_t *stop_id)
{
    return take_number(PyObject_CallMethod(adapter, "stop_id", NULL), stop_id);
}

static const struct target_ops adapter_ops = {
    .read = read_memory,
    .list_mappings = list_mappings,
    .list_threads = list_threads,
    .get_register = get_register,
    .stop = stop,
};

static struct error *identify_target(void *adapter, struct text *identity)
{
    OWNED words = PyObject_CallMethod(adapter, "identify", NULL);
    const char *string;
    if (!words || !PyArg_Parse(words, "s", &string))
        return take_exception();
    text_append(identity, string);
    return NULL;
}

static struct error *open_target(void *adapter, struct target **target)
{
    OWNED description = PyObject_CallMethod(adapter, "describe", NULL);
    unsigned long long pid;
    const char *core_path;
    if (!description || !PyArg_ParseTuple(description, "Ky", &pid, &core_path))
        return take_exception();
    if (!core_path[0])
        return target_create(&adapter_ops, adapter, (struct target_info){.pid = pid}, target);
    TRY(core_file_open(core_path, target));
    if (target_about(*target)->pid == pid)
        return NULL;
    target_destroy(TAKE(*target));
    return error_new(ERROR_NO_TARGET,
                     "%s is no longer the dump that gdb opened. Open it again with core-file", core_path);
}

static struct error *write_stream(void *adapter, enum stream stream, const char *bytes, size_t size)
{
    OWNED result = PyObject_CallMethod(adapter, "write", "s#O", bytes, (Py_ssize_t)size,
                                       stream == STREAM_WARNINGS ? Py_True : Py_False);
    return result ? NULL : take_exception();
}

static bool interrupted(void *adapter)
{
    (void)adapter;
    bool pending = PyErr_CheckSignals() != 0;
    PyErr_Clear();
    return pending;
}

static struct error *evaluate(void *adapter, const char *expression, uint64_t *value)
{
    return take_number(PyObject_CallMethod(adapter, "evaluate", "s", expression), value);
}

struct session *adapter_session_create(PyObject *adapter)
{
    struct session *session = session_create(&(struct host){
        .context = adapter,
        .write = write_stream,
        .interrupted = interrupted,
        .identify_target = identify_target,
        .open_target = open_target,
        .evaluate = evaluate,
    });
    if (session)
        Py_IncRef(adapter);
    return session;
}

void adapter_session_destroy(struct session *session)
{
    PyObject *adapter = session->host.context;
    session_destroy(session);
    Py_DecRef(adapter);
}
