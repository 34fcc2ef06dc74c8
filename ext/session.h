// What lasts from one command to the next in a front end: the target, the runtime and the settings.
#pragma once

#include "contracts/runtime.h"
#include "host.h"
#include "progress.h"
#include "symbol_keeper.h"
#include "tracing/compile_watch.h"

struct session {
    struct host host;
    struct file_settings search;
    struct text identity;
    struct target *target;
    struct runtime *runtime;
    uint64_t stop_id;        // of the stop that `runtime` belongs to
    uint64_t runtime_number; // tells it from those before, for what a script keeps between its calls
    struct symbol_keeper symbols;
    struct hook_table hooks;
    struct compile_watch compile_watch;
    struct jit_trace *jit_trace;        // NULL before the first
    struct breakpoint_set *breakpoints; // likewise
    struct progress progress;
    bool stops_at_all_signals;
    uint64_t chosen_thread; // by setthread, in the CLI
    bool lacks_runtime;     // this command asked for it in vain
    bool is_stopped;        // during a command, once it has asked for the target
};

// Returns NULL without memory.
struct session *session_create(const struct host *host);
void session_destroy(struct session *session);

// Opens the host's target if it is not open yet, without stopping it.
MUST_CHECK struct error *session_open_target(struct session *session);

// Lets a target see Ctrl-C and show progress.
void session_watch_target(struct session *session, struct target *target);

// These stop the target until session_resume. The results are valid until then.
MUST_CHECK struct error *session_target(struct session *session, struct target **target);
MUST_CHECK struct error *session_runtime(struct session *session, struct runtime **runtime);
void session_resume(struct session *session);

// Drops all that was read, and so the symbols: they rest on which files could be found, and on memory to
// spare.
void session_forget_runtime(struct session *session);

// For a stopped target, whose runtime need not have started.
MUST_CHECK struct error *session_runtime_image(struct session *session, struct runtime_image *image);

// Takes over what the debugger's user has set since the last command.
MUST_CHECK struct error *session_follow_directories(struct session *session);

// Fails with ERROR_USAGE if `path` is not a directory.
MUST_CHECK struct error *session_add_search_directory(struct session *session, const char *path);
void session_clear_search_directories(struct session *session);
