// How the Python module reaches a session that belongs to lldb's plugin.
#pragma once

#include <stdint.h>

struct session;

// See script_core.h.
extern const struct script_core script_core;

// The name of the capsule that lldb's plugin leaves in Python, as sys._clrlens_lldb.
#define LLDB_DOOR_NAME "clrlens.lldb " CLRLENS_VERSION

// Python code can run during a read, as a finalizer or a warning's handler, and must not end it.
#define NESTED_CALL_MESSAGE "clrlens is in the middle of another call. Try again when that has returned"

enum door_answer { DOOR_OPEN, DOOR_WAIT, DOOR_IN_COMMAND, DOOR_NO_EXTENSION };

// The way to the session of one of lldb's debuggers. `leave` follows DOOR_OPEN, on the same thread.
struct lldb_door {
    const struct script_core *core;
    enum door_answer (*enter)(uint64_t debugger_id, struct session **session);
    void (*leave)(uint64_t debugger_id);
};
