// Python's link to a session: one of its own, gdb's or lldb's. It lets in one call at a time.
#pragma once

#include "python/python_glue.h"

#include "scripting/script_core.h"

struct link {
    PyObject ob_base;
    const struct script_core *core;
    struct session *session;      // NULL once it is closed; lldb's is known only during a call
    struct own_host *own;         // if the session is ours
    PyObject *gdb_session;        // its capsule
    const struct lldb_door *door; // with the debugger's id
    uint64_t debugger_id;
    unsigned long thread; // of the last call
    bool is_busy;
    unsigned forks; // as of the last call
    // What is known of the types of one runtime.
    uint64_t runtime_number;
    struct map members;    // see values.c
    PyObject *field_names; // a tuple for the address of each exact_type
};

extern PyTypeObject *link_class;

bool link_add_class(PyObject *module);

// These return NULL after raising.
PyObject *link_open(PyObject *module, PyObject *arguments);
PyObject *link_to_gdb(PyObject *module, PyObject *capsule);
PyObject *link_to_lldb(PyObject *module, PyObject *arguments);

// Sets `*result`, or returns an error, or does neither after raising. Once it has raised it must leave the
// core alone.
typedef struct error *link_work(struct link *link, const struct script_read *read, void *context,
                                PyObject **result);

// Does the work on a stopped target. `runtime_number` is as in a script_read.
PyObject *link_read(struct link *link, uint64_t runtime_number, link_work *work, void *context);
