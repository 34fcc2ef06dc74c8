// Follows the JIT of one process at a time, for as long as anybody listens.
#pragma once

#include "contracts/kept_runtime.h"
#include "jit/compilation.h"
#include "tracing/hooks.h"

// All but on_compilation are optional. Errors become warnings. A listener may remove itself in any of them.
struct compile_listener {
    // The runtime's image is loaded in a process, though it may not have started.
    struct error *(*on_process)(struct session *session, void *context);
    struct error *(*on_compilation)(struct session *session, void *context, struct runtime *runtime,
                                    const struct compilation *compilation, struct hook_hit *hit);
    // A compilation could not be read, or with `is_lasting` none will be in this process.
    void (*on_loss)(struct session *session, void *context, const struct error *reason, bool is_lasting);
    // The process has exited or was let go, and all hooks by address are gone.
    void (*on_end)(struct session *session, void *context);
    // The session is being destroyed, and its debugger must not be called.
    void (*destroy)(void *context);
    void *context;
};

enum { MAX_LISTENERS = 4, START_HOOK_COUNT = 2, RECENT_COMPILATIONS = 256 };

// Zero-initialise it.
struct compile_watch {
    struct compile_listener listeners[MAX_LISTENERS];
    uint64_t start_hooks[START_HOOK_COUNT];
    uint64_t hook; // zero until there is a process with a runtime
    struct jit_tally tally;
    uint64_t compilations;
    struct compilation_mark {
        uint64_t start;
        uint64_t nanoseconds;
        uint64_t os_id;
        uint64_t total_ticks;
    } recent[RECENT_COMPILATIONS];
    struct text identity;
    struct target *target;
    struct kept_runtime kept;
};

// For a command. Where there is no process or no runtime yet, it waits for one. Fails, and leaves the process
// alone, if its JIT cannot be followed.
MUST_CHECK struct error *compile_watch_add(struct session *session, struct compile_listener listener);
void compile_watch_remove(struct session *session, const void *context);

static inline bool compile_watch_has_process(const struct compile_watch *watch)
{
    return watch->hook;
}

// For the handler of any hook, while there is a process: much faster than session_runtime.
MUST_CHECK struct error *compile_watch_runtime(struct session *session, struct runtime **runtime);
void compile_watch_leave(struct session *session);

// Tells the listeners if their process has ended. lldb does not say so, so each command asks first.
void compile_watch_check_process(struct session *session);

// A process that is attached to while somebody listens passes no hook at its start. The first of these looks
// for one in a command, and the second at a stop.
MUST_CHECK struct error *compile_watch_find_process(struct session *session);
void compile_watch_note_stop(struct session *session);

void compile_watch_deinit(struct compile_watch *watch);
