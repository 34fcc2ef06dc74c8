#include "python/adapter_host.h"

#include "base/cleanup.h"
#include "dump_opening.h"
#include "python/python_glue.h"

#include <signal.h>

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

static struct error *take_nothing(PyObject *result)
{
    OWNED owned = result;
    return owned ? NULL : take_exception();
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
        int is_executable;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "KKKyp", &start, &end, &offset, &path, &is_executable))
            break;
        TRY(mapping_list_add(mappings, (struct mapping){start, end, offset, path, is_executable}));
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

static struct error *get_registers(void *adapter, uint64_t thread, struct registers *registers)
{
    OWNED list = PyObject_CallMethod(adapter, "registers", "K", (unsigned long long)thread);
    *registers = (struct registers){0};
    for (unsigned which = 0; list && which < X64_REGISTER_COUNT && !PyErr_Occurred(); which++) {
        PyObject *value = PyList_GetItem(list, which);
        register_set(registers, which, value ? PyLong_AsUnsignedLongLongMask(value) : 0);
    }
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *get_signal(void *adapter, struct stop_signal *signal)
{
    OWNED fields = PyObject_CallMethod(adapter, "signal", NULL);
    unsigned long long thread;
    int number;
    int code;
    unsigned long long address;
    if (!fields || !PyArg_ParseTuple(fields, "KiiK", &thread, &number, &code, &address))
        return take_exception();
    signal->thread = thread;
    stop_signal_describe(signal, number, code, address);
    return NULL;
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
    .get_registers = get_registers,
    .get_signal = get_signal,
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
    int is_local;
    if (!description || !PyArg_ParseTuple(description, "Kyp", &pid, &core_path, &is_local))
        return take_exception();
    if (!core_path[0])
        return target_create(&adapter_ops, adapter, (struct target_info){.pid = pid, .is_local = is_local},
                             target);
    TRY(dump_open_debuggers(core_path, target));
    // gdb makes up a pid for a dump that has lost its own.
    if (target_about(*target)->pid == pid || !target_about(*target)->pid)
        return NULL;
    target_destroy(TAKE(*target));
    return error_new(ERROR_NO_TARGET,
                     "%s is no longer the dump that gdb opened. Open it again with core-file", core_path);
}

static struct error *write_stream(void *adapter, enum stream stream, const char *bytes, size_t size)
{
    return take_nothing(PyObject_CallMethod(adapter, "write", "s#O", bytes, (Py_ssize_t)size,
                                            stream == STREAM_WARNINGS ? Py_True : Py_False));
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

static struct error *list_directories(void *adapter, directory_list *directories)
{
    OWNED list = PyObject_CallMethod(adapter, "directories", NULL);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++) {
        const char *path = PyBytes_AsString(PyList_GetItem(list, i));
        if (!path)
            break;
        TRY(directory_list_add(directories, path, strlen(path)));
    }
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *number_threads(void *adapter, numbered_thread_list *threads, uint64_t *current)
{
    OWNED list = PyObject_CallMethod(adapter, "numbered_threads", NULL);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++) {
        unsigned long long number;
        unsigned long long os_id;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "KK", &number, &os_id))
            break;
        *current = i ? *current : os_id;
        TRY(vector_push(threads, (struct numbered_thread){number, os_id}));
    }
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *select_thread(void *adapter, uint64_t os_id)
{
    return take_nothing(PyObject_CallMethod(adapter, "select_thread", "K", (unsigned long long)os_id));
}

static struct error *disassemble(void *adapter, uint64_t start, struct span code, instruction_sink *sink,
                                 void *sink_context)
{
    OWNED list = PyObject_CallMethod(adapter, "disassemble", "Ky#", (unsigned long long)start,
                                     (const char *)code.data, (Py_ssize_t)code.size);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++) {
        unsigned long long address;
        unsigned size;
        const char *text;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "KIs", &address, &size, &text))
            break;
        TRY(sink(sink_context, address, size, text));
    }
    return PyErr_Occurred() ? take_exception() : NULL;
}

static struct error *load_symbols(void *adapter, int file)
{
    return take_nothing(PyObject_CallMethod(adapter, "load_symbols", "i", file));
}

static struct error *unload_symbols(void *adapter, int file)
{
    return take_nothing(PyObject_CallMethod(adapter, "unload_symbols", "i", file));
}

static struct error *amend_library(void *adapter, const char *build_id, int file)
{
    return take_nothing(PyObject_CallMethod(adapter, "amend_library", "si", build_id, file));
}

static struct error *add_hook(void *adapter, uint64_t id, uint64_t address, const char *symbol)
{
    return take_nothing(PyObject_CallMethod(adapter, "add_hook", "KKz", (unsigned long long)id,
                                            (unsigned long long)address, symbol));
}

static struct error *add_hardware_hook(void *adapter, uint64_t id, uint64_t address)
{
    return take_nothing(PyObject_CallMethod(adapter, "add_hardware_hook", "KK", (unsigned long long)id,
                                            (unsigned long long)address));
}

static void remove_hook(void *adapter, uint64_t id)
{
    error_destroy(take_nothing(PyObject_CallMethod(adapter, "remove_hook", "K", (unsigned long long)id)));
}

static bool is_debugging(void *adapter, const char *identity)
{
    uint64_t answer = 0;
    error_destroy(take_number(PyObject_CallMethod(adapter, "is_debugging", "s", identity), &answer));
    return answer;
}

static bool is_repeated_hit(void *adapter)
{
    uint64_t answer = 0;
    error_destroy(take_number(PyObject_CallMethod(adapter, "is_repeated_hit", NULL), &answer));
    return answer;
}

static struct error *run_for(void *adapter, uint64_t microseconds, enum run_ending *ending)
{
    // Python cannot put back a handler that is not its own.
    struct sigaction on_interrupt;
    sigaction(SIGINT, NULL, &on_interrupt);
    uint64_t answer = RUN_INTERRUPTED;
    struct error *error =
        take_number(PyObject_CallMethod(adapter, "run_for", "K", (unsigned long long)microseconds), &answer);
    sigaction(SIGINT, &on_interrupt, NULL);
    *ending = (enum run_ending)answer;
    if (error && error->code == ERROR_INTERRUPTED)
        error_destroy(TAKE(error));
    return error;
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
        .list_directories = list_directories,
        .number_threads = number_threads,
        .select_thread = select_thread,
        .disassemble = disassemble,
        .load_symbols = load_symbols,
        .unload_symbols = unload_symbols,
        .amend_library = amend_library,
        .add_hook = add_hook,
        .add_hardware_hook = add_hardware_hook,
        .is_repeated_hit = is_repeated_hit,
        .remove_hook = remove_hook,
        .is_debugging = is_debugging,
        .run_for = run_for,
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
