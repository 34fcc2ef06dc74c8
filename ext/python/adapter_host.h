// A host and a live target whose operations are the methods of a Python object: see gdb/clrlens-gdb.py.
#pragma once

#include <Python.h>

#include "session.h"

// Of the capsule in which gdb's scripts keep the session.
#define GDB_SESSION_NAME "clrlens.session"

// Takes a reference to `adapter`. Returns NULL without memory.
struct session *adapter_session_create(PyObject *adapter);
void adapter_session_destroy(struct session *session);
