// Hooks in JIT-compiled code, which under W^X a debugger cannot write to by itself.
#pragma once

#include "target/target.h"
#include "tracing/hooks.h"

enum code_access {
    ACCESS_UNKNOWN,
    ACCESS_WRITABLE, // W^X is off, or ext/preload gets round it
    ACCESS_HARDWARE,
    ACCESS_NONE,
};

// Whether the launcher's library is in this debugger, and can write to the code of this process of ours.
bool preload_can_write_code(uint64_t pid);

// For a process whose runtime has started.
MUST_CHECK struct error *code_access_find(const struct session *session, struct target *target,
                                          enum code_access *access);

// What limits breakpoints and what lifts the limit, or NULL if nothing does.
const char *code_access_limit(enum code_access access);

MUST_CHECK struct error *code_hook_add(struct session *session, enum code_access access, struct hook hook,
                                       uint64_t *id);

// A signal can come between a hit and its instruction, and the thread then hits the hook again.
// ext/preload prevents that. Without it gdb can tell, and lldb cannot.
bool steps_are_shielded(const struct session *session);
bool code_hit_is_repeated(const struct session *session);

// Whether this is lldb without ext/preload, which also mishandles the start of a child process.
bool is_unaided_lldb(const struct session *session);
