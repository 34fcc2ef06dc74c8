// Breakpoints of our own in a debugger's process. The user does not see them, and the process runs on after
// each hit unless its handler says otherwise. In gdb the other threads run on meanwhile.
#pragma once

#include "base/vector.h"

struct session;

struct hook_hit {
    uint64_t os_id;
    bool should_stop;
};

// Its error becomes a warning. A handler may add and remove hooks, its own too.
typedef struct error *hook_handler(struct session *session, void *context, struct hook_hit *hit);

struct hook {
    uint64_t address;   // these end with their process
    const char *symbol; // in place of an address: a function of any library, loaded now or later
    hook_handler *handle;
    void *context;
    uint64_t id;
    bool is_hardware; // see code_hooks.h
};

// Zero-initialise it.
struct hook_table {
    VECTOR(struct hook) all;
    uint64_t last_id;
};

// Fails in a front end that cannot run a process.
MUST_CHECK struct error *hooks_require(const struct session *session, const char *command);

MUST_CHECK struct error *hook_add(struct session *session, struct hook hook, uint64_t *id);

// Does nothing for an id that is zero or gone. The id becomes zero.
void hook_remove(struct session *session, uint64_t *id);

void hooks_remove_addresses(struct session *session);

// For the debugger: returns whether the process should stay stopped.
bool session_hook_hit(struct session *session, uint64_t id, uint64_t os_id);
