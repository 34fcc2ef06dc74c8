#include "tracing/compile_watch.h"

#include "base/cleanup.h"
#include "contracts/feature_checks.h"
#include "stop_events.h"
#include "target/direct_access.h"
#include "tracing/code_hooks.h"

// The second is for a single-file app, whose runtime is there from the start.
static const char *const start_symbols[START_HOOK_COUNT] = {"coreclr_initialize", "__libc_start_main"};

// Slots stay in place, so that a listener can leave while they are gone through.
#define FOR_EACH_LISTENER(listener, watch)                                                                   \
    for (struct compile_listener *listener = (watch)->listeners;                                             \
         listener < (watch)->listeners + MAX_LISTENERS; listener++)

static void forget_process(struct compile_watch *watch)
{
    kept_runtime_deinit(&watch->kept);
    target_destroy(TAKE(watch->target));
    text_deinit(&watch->identity);
}

struct error *compile_watch_runtime(struct session *session, struct runtime **runtime)
{
    struct compile_watch *watch = &session->compile_watch;
    if (!watch->hook)
        return error_new(ERROR_NOT_READY, "the .NET runtime is not loaded yet");
    uint64_t stop_id;
    TRY(target_stop(watch->target, &stop_id));
    return kept_runtime_enter(&watch->kept, watch->target, &session->search, runtime);
}

void compile_watch_leave(struct session *session)
{
    struct compile_watch *watch = &session->compile_watch;
    kept_runtime_leave(&watch->kept);
    if (watch->target)
        target_resume(watch->target);
    if (!watch->hook)
        forget_process(watch);
}

static void report_loss(struct session *session, const struct error *reason, bool is_lasting)
{
    FOR_EACH_LISTENER(listener, &session->compile_watch)
    {
        if (listener->on_loss)
            listener->on_loss(session, listener->context, reason, is_lasting);
    }
}

static void warn_of(struct session *session, struct error *error)
{
    if (error)
        session_warn_once(session, error->message);
    error_destroy(error);
}

static struct error *read_compilation(struct session *session, uint64_t os_id, struct runtime **runtime,
                                      struct compilation *compilation)
{
    TRY(compile_watch_runtime(session, runtime));
    return compilation_read(*runtime, &session->compile_watch.tally, os_id, compilation);
}

// In gdb another thread can end the process while this one waits at the hook.
static bool is_exiting(const struct compile_watch *watch)
{
    uint8_t byte;
    CLEANUP(error_cleanup)
    struct error *error = watch->target ? target_read(watch->target, watch->tally.stop, &byte, 1) : NULL;
    return error;
}

// A thread that takes a signal as it leaves a breakpoint comes back to it. Small methods that follow each
// other at one address can also take the very same time, and are told apart by the total.
static bool is_repeat(struct compile_watch *watch, const struct compilation *compilation)
{
    struct compilation_mark mark = {compilation->body.start, compilation->nanoseconds,
                                    compilation->thread.os_id, compilation->total_ticks};
    for (size_t i = 0; i < COUNT_OF(watch->recent); i++) {
        if (memcmp(&watch->recent[i], &mark, sizeof mark) == 0)
            return true;
    }
    watch->recent[watch->compilations++ % COUNT_OF(watch->recent)] = mark;
    return false;
}

static struct error *on_tally(struct session *session, void *context, struct hook_hit *hit)
{
    struct compile_watch *watch = context;
    struct runtime *runtime = NULL;
    struct compilation compilation = {0};
    struct error *error = read_compilation(session, hit->os_id, &runtime, &compilation);
    if (error) {
        // What was kept may be out of date, or another thread was changing what we read.
        error_destroy(error);
        compile_watch_leave(session);
        kept_runtime_deinit(&watch->kept);
        error = read_compilation(session, hit->os_id, &runtime, &compilation);
    }
    if (error && is_exiting(watch))
        return error_unless_fatal(error);
    if (error) {
        error = error_context(error, "a compilation was missed");
        report_loss(session, error, false);
        return error;
    }
    if (is_repeat(watch, &compilation))
        return NULL;
    FOR_EACH_LISTENER(listener, watch)
    {
        if (listener->on_compilation)
            warn_of(session,
                    listener->on_compilation(session, listener->context, runtime, &compilation, hit));
    }
    return NULL;
}

static bool is_too_early(const struct error *error)
{
    return error->code == ERROR_NO_TARGET || error->code == ERROR_NO_RUNTIME ||
           error->code == ERROR_NOT_READY;
}

// A runtime that is still starting cannot say yet what it supports.
static struct error *check_runtime(struct session *session)
{
    struct runtime *runtime;
    CLEANUP(error_cleanup) struct error *error = session_runtime(session, &runtime);
    if (error)
        return is_too_early(error) ? NULL : TAKE(error);
    return feature_require(runtime, FEATURE_COMPILATIONS);
}

// Does nothing if there is no runtime yet.
static struct error *hook_process(struct session *session)
{
    struct compile_watch *watch = &session->compile_watch;
    struct target *target;
    CLEANUP(error_cleanup) struct error *error = session_target(session, &target);
    if (error)
        return error->code == ERROR_NO_TARGET ? NULL : TAKE(error);
    if (target_about(target)->core_path)
        return error_new(ERROR_UNSUPPORTED,
                         "a dump does not run. Use this on a process, after run or attach");
    struct runtime_image image;
    error = session_runtime_image(session, &image);
    if (error)
        return is_too_early(error) ? NULL : TAKE(error);
    TRY(check_runtime(session));
    TRY(compilation_hook_find(target, &image, &watch->tally));
    forget_process(watch);
    text_append(&watch->identity, text_string(&session->identity));
    TRY(text_error(&watch->identity));
    // It has no poll for Ctrl-C, which would cost a compilation.
    TRY(session->host.open_target(session->host.context, &target));
    TRY(direct_access_create(target, &watch->target));
    return hook_add(session,
                    (struct hook){.address = watch->tally.stop, .handle = on_tally, .context = watch},
                    &watch->hook);
}

static void announce_process(struct session *session)
{
    FOR_EACH_LISTENER(listener, &session->compile_watch)
    {
        if (listener->on_process)
            warn_of(session, listener->on_process(session, listener->context));
    }
}

struct error *compile_watch_find_process(struct session *session)
{
    const struct compile_watch *watch = &session->compile_watch;
    compile_watch_check_process(session);
    if (watch->hook || !watch->start_hooks[0])
        return NULL;
    TRY(hook_process(session));
    if (watch->hook)
        announce_process(session);
    return NULL;
}

static struct error *on_start(struct session *session, void *context, struct hook_hit *hit)
{
    (void)context;
    (void)hit;
    struct error *error = compile_watch_find_process(session);
    if (error)
        report_loss(session, error, true);
    return error;
}

void compile_watch_note_stop(struct session *session)
{
    CLEANUP(error_cleanup) struct error *error = compile_watch_find_process(session);
    session_resume(session);
    bool is_dump = session->target && target_about(session->target)->core_path;
    if (error && !is_dump && !is_too_early(error))
        session_warn_once(session, error->message);
}

static struct error *add_hooks(struct session *session, const struct compile_listener *listener)
{
    struct compile_watch *watch = &session->compile_watch;
    bool had_process = watch->hook;
    if (!had_process)
        TRY(hook_process(session));
    for (size_t i = 0; i < START_HOOK_COUNT; i++) {
        struct hook hook = {.symbol = start_symbols[i], .handle = on_start, .context = watch};
        if (!watch->start_hooks[i])
            TRY(hook_add(session, hook, &watch->start_hooks[i]));
    }
    if (watch->hook && !had_process)
        announce_process(session);
    return watch->hook && listener->on_process ? listener->on_process(session, listener->context) : NULL;
}

struct error *compile_watch_add(struct session *session, struct compile_listener listener)
{
    struct error *error = add_hooks(session, &listener);
    if (error) {
        compile_watch_remove(session, listener.context);
        return error;
    }
    if (is_unaided_lldb(session))
        session_warn_once(session,
                          "while the process starts a child, lldb misses hits and compilations, and lldb 14 "
                          "can lose the process. 'clrlens lldb' on the process's own machine prevents that");
    FOR_EACH_LISTENER(slot, &session->compile_watch)
    {
        if (!slot->on_compilation) {
            *slot = listener;
            return NULL;
        }
    }
    return error_new(ERROR_SYSTEM, "too many commands follow the JIT at once");
}

void compile_watch_remove(struct session *session, const void *context)
{
    struct compile_watch *watch = &session->compile_watch;
    bool is_needed = false;
    FOR_EACH_LISTENER(listener, watch)
    {
        if (listener->context == context)
            *listener = (struct compile_listener){0};
        is_needed |= listener->on_compilation != NULL;
    }
    if (is_needed)
        return;
    hook_remove(session, &watch->hook);
    for (size_t i = 0; i < START_HOOK_COUNT; i++)
        hook_remove(session, &watch->start_hooks[i]);
}

void compile_watch_check_process(struct session *session)
{
    struct compile_watch *watch = &session->compile_watch;
    if (!watch->hook || session->host.is_debugging(session->host.context, text_string(&watch->identity)))
        return;
    hooks_remove_addresses(session);
    watch->hook = 0;
    forget_process(watch);
    FOR_EACH_LISTENER(listener, watch)
    {
        if (listener->on_end)
            listener->on_end(session, listener->context);
    }
}

void compile_watch_deinit(struct compile_watch *watch)
{
    FOR_EACH_LISTENER(listener, watch)
    {
        if (listener->destroy)
            listener->destroy(listener->context);
    }
    forget_process(watch);
}
