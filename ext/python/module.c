// The _clrlens module. gdb/_clrlens.pyi declares what gdb's scripts use, and clrlens/_clrlens.pyi the rest.
#include "python/adapter_host.h"

#include "base/cleanup.h"
#include "commands/command.h"
#include "completion.h"
#include "execute.h"
#include "python/iterators.h"
#include "stop_events.h"
#include "tracing/code_hooks.h"

static const char capsule_name[] = GDB_SESSION_NAME;

static PyObject *raise_error(struct error *error)
{
    PyErr_SetString(error->code == ERROR_NO_MEMORY ? PyExc_MemoryError : PyExc_RuntimeError, error->message);
    error_destroy(error);
    return NULL;
}

// Consumes `item`, which is NULL if making it raised.
static bool append(PyObject *list, PyObject *item)
{
    bool appended = item && PyList_Append(list, item) == 0;
    Py_DecRef(item);
    return appended;
}

static PyObject *list_or_null(PyObject *list)
{
    if (!PyErr_Occurred())
        return list;
    Py_DecRef(list);
    return NULL;
}

static void destroy_session(PyObject *capsule)
{
    adapter_session_destroy(PyCapsule_GetPointer(capsule, capsule_name));
}

static PyObject *create_session(PyObject *module, PyObject *adapter)
{
    (void)module;
    struct session *session = adapter_session_create(adapter);
    if (!session)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(session, capsule_name, destroy_session);
    if (!capsule)
        adapter_session_destroy(session);
    return capsule;
}

static PyObject *execute(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    const char *line;
    struct session *session = PyArg_ParseTuple(arguments, "Os", &capsule, &line)
                                  ? PyCapsule_GetPointer(capsule, capsule_name)
                                  : NULL;
    if (!session)
        return NULL;
    if (session->is_stopped)
        return PyUnicode_FromString(NESTED_CALL_MESSAGE);
    CLEANUP(outcome_deinit) struct outcome outcome = {0};
    execute_line(session, line, false, &outcome);
    if (!outcome.was_interrupted)
        return PyUnicode_FromString(outcome_failed(&outcome) ? outcome_message(&outcome) : "");
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    return NULL;
}

static PyObject *update_symbols(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    unsigned long long libraries;
    int has_lost_files;
    struct session *session = PyArg_ParseTuple(arguments, "OKp", &capsule, &libraries, &has_lost_files)
                                  ? PyCapsule_GetPointer(capsule, capsule_name)
                                  : NULL;
    if (!session)
        return NULL;
    if (has_lost_files)
        symbol_keeper_forget_target(&session->symbols);
    return PyBool_FromLong(session_update_symbols(session, libraries));
}

static PyObject *passes_signals(PyObject *module, PyObject *capsule)
{
    (void)module;
    const struct session *session = PyCapsule_GetPointer(capsule, capsule_name);
    return session ? PyBool_FromLong(!session->stops_at_all_signals) : NULL;
}

static PyObject *should_pass_signal(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct session *session = PyCapsule_GetPointer(capsule, capsule_name);
    return session ? PyBool_FromLong(session_should_pass_signal(session)) : NULL;
}

static PyObject *hook_hit(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    unsigned long long id;
    unsigned long long os_id;
    struct session *session = PyArg_ParseTuple(arguments, "OKK", &capsule, &id, &os_id)
                                  ? PyCapsule_GetPointer(capsule, capsule_name)
                                  : NULL;
    return session ? PyBool_FromLong(session_hook_hit(session, id, os_id)) : NULL;
}

static PyObject *check_process(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct session *session = PyCapsule_GetPointer(capsule, capsule_name);
    if (!session)
        return NULL;
    compile_watch_check_process(session);
    return Py_BuildValue("");
}

static PyObject *can_write_code(PyObject *module, PyObject *arguments)
{
    (void)module;
    unsigned long long pid;
    return PyArg_ParseTuple(arguments, "K", &pid) ? PyBool_FromLong(preload_can_write_code(pid)) : NULL;
}

static PyObject *complete(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *line;
    if (!PyArg_ParseTuple(arguments, "s", &line))
        return NULL;
    CLEANUP(words_deinit) struct words candidates = {0};
    struct error *error = complete_line(line, &candidates);
    PyObject *list = error ? raise_error(error) : PyList_New(0);
    vector_foreach (candidate, &candidates.all) {
        if (!list || !append(list, PyUnicode_FromString(*candidate)))
            break;
    }
    return list_or_null(list);
}

static bool append_spellings(PyObject *list, const struct command *command)
{
    CLEANUP(text_deinit) struct text help = {0};
    struct error *error = help_text(command, &help);
    if (error)
        return raise_error(error) != NULL;
    char spellings[MAX_SPELLINGS][MAX_NAME_SIZE];
    size_t count = command_spellings(command, spellings);
    for (size_t i = 0; i < count; i++) {
        if (!append(list, Py_BuildValue("sss", spellings[i], command->name, text_string(&help))))
            return false;
    }
    return true;
}

static PyObject *list_commands(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && commands[i] && append_spellings(list, commands[i]); i++) {
    }
    return list_or_null(list);
}

static PyMethodDef methods[] = {
    {"create_session", create_session, METH_O, NULL},
    {"execute", execute, METH_VARARGS, NULL},
    {"update_symbols", update_symbols, METH_VARARGS, NULL},
    {"passes_signals", passes_signals, METH_O, NULL},
    {"should_pass_signal", should_pass_signal, METH_O, NULL},
    {"hook_hit", hook_hit, METH_VARARGS, NULL},
    {"check_process", check_process, METH_O, NULL},
    {"can_write_code", can_write_code, METH_VARARGS, NULL},
    {"complete", complete, METH_VARARGS, NULL},
    {"commands", list_commands, METH_NOARGS, NULL},
    {"link_to_gdb", link_to_gdb, METH_O, NULL},
    {"link_to_lldb", link_to_lldb, METH_VARARGS, NULL},
    {"open_link", link_open, METH_VARARGS, NULL},
    {"configure", package_configure, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_clrlens", .m_methods = methods};

__attribute__((visibility("default"))) PyObject *PyInit__clrlens(void)
{
    OWNED module = PyModule_Create(&definition);
    bool is_made = module && link_add_class(module) && values_add_to(module) && iterators_add_to(module);
    return is_made ? TAKE(module) : NULL;
}
