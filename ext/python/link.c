#include "python/link.h"

#include "commands/command.h"
#include "python/adapter_host.h"
#include "python/own_host.h"
#include "words.h"

#include <pthread.h>

enum { WAIT_MICROSECONDS = 500 };

PyTypeObject *link_class;
static unsigned forks;

static void note_fork(void)
{
    forks++;
}

static bool fail(const char *code, const char *message)
{
    raise_code(code, message);
    return false;
}

static bool let_others_run(void)
{
    PyThreadState *state = PyEval_SaveThread();
    usleep(WAIT_MICROSECONDS);
    PyEval_RestoreThread(state);
    return PyErr_CheckSignals() == 0;
}

// A child has none of its parent's threads: neither the one that holds a process, nor one that was in a call.
static bool is_left_behind(const struct link *link)
{
    return link->forks != forks && (link->is_busy || (link->own && own_host_is_attached(link->own)));
}

// The interpreter's lock guards `is_busy`. It is let go during a command, and whenever Python code runs.
static bool enter(struct link *link)
{
    unsigned long thread = PyThread_get_thread_ident();
    if (is_left_behind(link))
        return fail("stale", "this session belongs to the process that forked. Open another here");
    if (link->gdb_session && thread != link->thread)
        return fail("usage", "gdb can be used only on its main thread. See gdb.post_event");
    for (;;) {
        enum door_answer answer = DOOR_OPEN;
        if (link->is_busy)
            answer = thread == link->thread ? DOOR_IN_COMMAND : DOOR_WAIT;
        else if (link->door)
            answer = link->door->enter(link->debugger_id, &link->session);
        else if (link->gdb_session && link->session->is_stopped)
            answer = DOOR_IN_COMMAND;
        if (answer == DOOR_OPEN)
            break;
        if (answer == DOOR_IN_COMMAND)
            return fail("not_ready", NESTED_CALL_MESSAGE);
        if (answer == DOOR_NO_EXTENSION)
            return fail("no_target",
                        "this debugger has not loaded clrlens, or has ended. See 'clrlens init lldb'");
        if (!let_others_run())
            return false;
    }
    // A target looks for Ctrl-C on the thread that stopped it.
    if (link->own && thread != link->thread)
        session_resume(link->session);
    link->is_busy = true;
    link->thread = thread;
    link->forks = forks;
    return true;
}

// Consumes both, either of which may be NULL.
static PyObject *leave(struct link *link, struct error *error, PyObject *result)
{
    if (link->door)
        link->door->leave(link->debugger_id);
    link->is_busy = false;
    bool has_raised = link->own && own_host_reraise(link->own);
    if (!error && !has_raised)
        return result;
    Py_DecRef(result);
    if (!PyErr_Occurred())
        raise_core_error(error);
    link->core->error_destroy(error);
    return NULL;
}

static bool enter_open(struct link *link)
{
    if (!enter(link))
        return false;
    if (link->session)
        return true;
    link->is_busy = false;
    return fail("stale", "the session is closed. Read what you need before it ends");
}

static void forget_types(struct link *link)
{
    map_deinit(&link->members);
    Py_DecRef(TAKE(link->field_names));
}

static PyObject *warn_of(const struct text *notices, PyObject *result)
{
    for (size_t at = 0; result && at < notices->length; at += strlen(notices->data + at) + 1) {
        OWNED notice = string_from_target(notices->data + at);
        OWNED done = notice ? PyObject_CallFunctionObjArgs(package.warn, notice, NULL) : NULL;
        if (!done)
            Py_DecRef(TAKE(result));
    }
    return result;
}

PyObject *link_read(struct link *link, uint64_t runtime_number, link_work *work, void *context)
{
    if (!enter_open(link))
        return NULL;
    PyObject *result = NULL;
    struct script_read read = {link->session, runtime_number, link->own != NULL};
    struct error *error = link->core->script_read_begin(&read);
    if (!error && read.runtime && link->runtime_number != read.runtime_number) {
        forget_types(link);
        link->runtime_number = read.runtime_number;
    }
    if (!error && read.runtime)
        error = work(link, &read, context, &result);
    else if (!error)
        raise_code("stale",
                   "this was read at an earlier stop, or before a command changed which files are used. "
                   "Objects move when the process runs: look it up again");
    result = leave(link, link->core->script_read_end(&read, error), result);
    if (read.notices.data) {
        result = warn_of(&read.notices, result);
        text_deinit(&read.notices);
    }
    return result;
}

static bool samples_the_process(const char *line)
{
    CLEANUP(words_deinit) struct words words = {0};
    error_destroy(words_split(line, &words));
    vector_foreach (word, &words.all) {
        if (!word_is_flag(*word, "json"))
            return command_find(*word) == &clrprof_command;
    }
    return false;
}

static PyObject *command(PyObject *self, PyObject *arguments)
{
    struct link *link = (struct link *)self;
    const char *line;
    if (!PyArg_ParseTuple(arguments, "y", &line) || !enter_open(link))
        return NULL;
    if (link->own && own_host_is_attached(link->own) && samples_the_process(line))
        own_host_resume(link->own);
    CLEANUP(text_deinit) struct text answer = {0};
    // gdb is reached through Python.
    PyThreadState *state = link->gdb_session ? NULL : PyEval_SaveThread();
    struct error *error = link->core->script_command(link->session, line, &answer);
    if (state)
        PyEval_RestoreThread(state);
    return leave(link, error,
                 error ? NULL : PyBytes_FromStringAndSize(answer.data, (Py_ssize_t)answer.length));
}

static PyObject *resume(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct link *link = (struct link *)self;
    if (!enter_open(link))
        return NULL;
    if (!link->own || !own_host_is_attached(link->own))
        return leave(link, NULL, raise_code("usage", "only a session from attach() can let its process run"));
    own_host_resume(link->own);
    return leave(link, NULL, new_reference(Py_None));
}

static void end_session(struct link *link)
{
    if (!is_left_behind(link))
        own_host_destroy(link->own);
    link->own = NULL;
    link->session = NULL;
    forget_types(link);
}

static PyObject *close_link(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct link *link = (struct link *)self;
    if (link->own && !is_left_behind(link)) {
        if (!enter(link))
            return NULL;
        end_session(link);
        link->is_busy = false;
    }
    return new_reference(Py_None);
}

static void destroy(PyObject *self)
{
    struct link *link = (struct link *)self;
    end_session(link);
    Py_DecRef(link->gdb_session);
    free_instance(self);
}

static struct link *create(const struct script_core *core)
{
    struct link *link = (struct link *)PyType_GenericAlloc(link_class, 0);
    if (link) {
        link->core = core;
        link->thread = PyThread_get_thread_ident();
        link->forks = forks;
    }
    return link;
}

static struct error *open_own(struct link *link, const char *path, int pid, PyObject *folders)
{
    TRY(own_host_create(path, pid, &link->own, &link->session));
    for (Py_ssize_t i = 0; i < PyList_Size(folders); i++) {
        char *folder;
        if (PyBytes_AsStringAndSize(PyList_GetItem(folders, i), &folder, NULL) != 0)
            return error_interrupted();
        TRY(session_add_search_directory(link->session, folder));
    }
    // A dump without a runtime that we can read still serves some commands. A process is not kept stopped
    // for that.
    struct runtime *runtime;
    PyThreadState *state = PyEval_SaveThread();
    struct error *error = pid ? session_runtime(link->session, &runtime) : session_open_target(link->session);
    PyEval_RestoreThread(state);
    return error;
}

PyObject *link_open(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    int pid;
    PyObject *folders;
    if (!PyArg_ParseTuple(arguments, "yiO!", &path, &pid, &PyList_Type, &folders))
        return NULL;
    OWNED self = (PyObject *)create(&script_core);
    struct link *link = (struct link *)self;
    return link ? leave(link, open_own(link, path, pid, folders), new_reference(self)) : NULL;
}

PyObject *link_to_gdb(PyObject *module, PyObject *capsule)
{
    (void)module;
    struct session *session = PyCapsule_GetPointer(capsule, GDB_SESSION_NAME);
    struct link *link = session ? create(&script_core) : NULL;
    if (link) {
        link->session = session;
        link->gdb_session = new_reference(capsule);
    }
    return (PyObject *)link;
}

PyObject *link_to_lldb(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    unsigned long long debugger_id;
    if (!PyArg_ParseTuple(arguments, "OK", &capsule, &debugger_id))
        return NULL;
    if (!PyCapsule_IsValid(capsule, LLDB_DOOR_NAME))
        return raise_code("unsupported",
                          "lldb has loaded another version of clrlens. Import the package that "
                          "came with it");
    const struct lldb_door *door = PyCapsule_GetPointer(capsule, LLDB_DOOR_NAME);
    struct link *link = create(door->core);
    if (link) {
        link->door = door;
        link->debugger_id = debugger_id;
    }
    return (PyObject *)link;
}

bool link_add_class(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"command", command, METH_VARARGS, NULL},
        {"resume", resume, METH_NOARGS, NULL},
        {"close", close_link, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, refuse_creation}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"clrlens._clrlens.Link", sizeof(struct link), 0, Py_TPFLAGS_DEFAULT, slots};
    if (!link_class && pthread_atfork(NULL, NULL, note_fork) != 0)
        return PyErr_NoMemory();
    return add_class(module, &spec, &link_class);
}
