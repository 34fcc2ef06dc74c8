#include "tracing/breakpoints.h"

#include "base/cleanup.h"
#include "breakpoints/method_pattern.h"
#include "breakpoints/runtime_events.h"
#include "contracts/loader.h"
#include "output/escape.h"
#include "stop_events.h"
#include "tracing/breakpoint_search.h"
#include "tracing/covered_bodies.h"
#include "tracing/throw_breakpoints.h"

#include <inttypes.h>

static struct error *write_line(struct session *session, enum stream stream, const char *prefix,
                                struct text *words)
{
    CLEANUP(text_deinit) struct text line = {0};
    text_append(&line, prefix);
    escape_for_terminal(&line, text_string(words));
    text_append_char(&line, '\n');
    TRY(text_error(&line));
    return session->host.write(session->host.context, stream, line.data, line.length);
}

void breakpoint_tell(struct session *session, const struct breakpoint *breakpoint, const char *format, ...)
{
    CLEANUP(text_deinit) struct text message = {0};
    text_printf(&message, "managed breakpoint %" PRIu32 " (%s): ", breakpoint->number, breakpoint->label);
    va_list values;
    va_start(values, format);
    text_vprintf(&message, format, values);
    va_end(values);
    struct writer *out = breakpoint->set->out;
    error_destroy(out ? out_notice(out, text_string(&message))
                      : write_line(session, STREAM_WARNINGS, "warning: ", &message));
}

struct error *breakpoint_hit(struct session *session, struct breakpoint *breakpoint, struct hook_hit *hit,
                             const char *place)
{
    breakpoint->hits++;
    if (breakpoint->only_counts)
        return NULL;
    hit->should_stop = true;
    CLEANUP(text_deinit) struct text message = {0};
    text_printf(&message, "Managed breakpoint %" PRIu32 ", hit %" PRIu64 ", thread %" PRIu64 ": %s",
                breakpoint->number, breakpoint->hits, hit->os_id, place);
    return write_line(session, STREAM_OUTPUT, "", &message);
}

// Consumes the error of a search. The process stops where a breakpoint would begin to miss hits.
static void tell_of(struct session *session, const struct breakpoint *breakpoint, struct error *error,
                    struct hook_hit *hit)
{
    bool stops = error && hit && error->code != ERROR_NOT_FOUND;
    if (stops)
        hit->should_stop = true;
    if (error)
        breakpoint_tell(session, breakpoint, "%s%s", stops ? "the process is stopped, since " : "",
                        error->message);
    error_destroy(error);
}

static struct error *search(struct session *session, struct runtime *runtime, struct breakpoint *breakpoint,
                            const address_list *fresh, bool have_run)
{
    return breakpoint->is_throw ? throw_search_modules(session, runtime, breakpoint, fresh)
                                : breakpoint_search_modules(session, runtime, breakpoint, fresh, have_run);
}

// `hit` is NULL outside a hook.
static struct error *follow_modules(struct session *session, struct runtime *runtime, struct hook_hit *hit)
{
    struct breakpoint_set *set = session->breakpoints;
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(vector_deinit) address_list fresh = {0};
    TRY(modules_list(runtime, &modules));
    vector_foreach (module, &modules) {
        if (!sorted_list_has(&set->modules, *module))
            TRY(vector_push(&fresh, *module));
    }
    vector_sort(&modules);
    vector_deinit(&set->modules);
    set->modules = modules;
    modules = (address_list){0};
    vector_foreach (breakpoint, &set->all) {
        breakpoint_drop_unloaded(session, *breakpoint);
        if (fresh.count)
            tell_of(session, *breakpoint, search(session, runtime, *breakpoint, &fresh, !hit), hit);
    }
    // Such as a PDB of another build, which may be why a line is not found.
    if (hit) {
        vector_foreach (notice, &runtime->notices)
            session_warn_once(session, *notice);
    }
    return NULL;
}

static struct error *on_module(struct session *session, void *context, struct hook_hit *hit)
{
    (void)context;
    struct runtime *runtime;
    struct error *error = compile_watch_runtime(session, &runtime);
    if (!error)
        error = follow_modules(session, runtime, hit);
    hit->should_stop |= error != NULL;
    return error_context(error,
                         "the process is stopped, since managed breakpoints cannot follow its modules");
}

static struct error *on_compilation(struct session *session, void *context, struct runtime *runtime,
                                    const struct compilation *compilation, struct hook_hit *hit)
{
    struct breakpoint_set *set = context;
    if (compilation->method.method_class == METHOD_DYNAMIC)
        return NULL;
    // Another thread can get to a module before the one that loaded it has reached its hook.
    if (!sorted_list_has(&set->modules, compilation->method.table.module))
        TRY(follow_modules(session, runtime, hit));
    vector_foreach (breakpoint, &set->all) {
        if (!(*breakpoint)->is_throw)
            tell_of(session, *breakpoint,
                    breakpoint_search_compilation(session, runtime, *breakpoint, compilation), hit);
    }
    return NULL;
}

static void forget_code(struct session *session, struct breakpoint *breakpoint)
{
    vector_foreach (body, &breakpoint->bodies)
        covered_body_destroy(session, *body);
    vector_deinit(&breakpoint->bodies);
    vector_deinit(&breakpoint->points);
}

// Gives NULL while there is no process, or its runtime is starting.
static struct error *runtime_if_started(struct session *session, struct runtime **runtime)
{
    *runtime = NULL;
    if (!compile_watch_has_process(&session->compile_watch))
        return NULL;
    CLEANUP(error_cleanup) struct error *error = session_runtime(session, runtime);
    if (error && error->code == ERROR_NOT_READY && session->is_stopped) {
        *runtime = NULL;
        return NULL;
    }
    if (!error && strcmp(text_string(&session->identity), text_string(&session->compile_watch.identity)) != 0)
        return error_new(ERROR_UNSUPPORTED,
                         "breakpoints follow one process at a time, and it is not the selected "
                         "one. Select it, or detach from it");
    return TAKE(error);
}

static struct error *on_process(struct session *session, void *context)
{
    struct breakpoint_set *set = context;
    vector_foreach (each, &set->all) {
        forget_code(NULL, *each);
        (*each)->hits = 0;
        (*each)->has_matched = false;
    }
    struct target *target;
    struct runtime_image image;
    CLEANUP(vector_deinit) address_list places = {0};
    TRY(session_target(session, &target));
    TRY(session_runtime_image(session, &image));
    TRY(module_events_find(target, &image, &places));
    vector_foreach (place, &places) {
        uint64_t id;
        TRY(hook_add(session, (struct hook){.address = *place, .handle = on_module}, &id));
        TRY(vector_push(&set->module_hooks, id));
    }
    struct runtime *runtime;
    TRY(runtime_if_started(session, &runtime));
    return runtime ? follow_modules(session, runtime, NULL) : NULL;
}

static void on_loss(struct session *session, void *context, const struct error *reason, bool is_lasting)
{
    const struct breakpoint_set *set = context;
    vector_foreach (breakpoint, &set->all) {
        if (is_lasting || !(*breakpoint)->is_throw)
            breakpoint_tell(session, *breakpoint, "%s: %s",
                            is_lasting ? "it cannot fire in this process" : "it may miss hits",
                            reason->message);
    }
}

static void forget_process(struct session *session, struct breakpoint_set *set)
{
    vector_foreach (hook, &set->module_hooks)
        hook_remove(session, hook);
    hook_remove(session, &set->throw_hook);
    vector_deinit(&set->module_hooks);
    vector_deinit(&set->modules);
    set->access = ACCESS_UNKNOWN;
}

// Hit counts and bodies stay to be listed.
static void on_end(struct session *session, void *context)
{
    struct breakpoint_set *set = context;
    forget_process(session, set);
    vector_foreach (breakpoint, &set->all) {
        if (!(*breakpoint)->has_matched)
            breakpoint_tell(session, *breakpoint, "nothing in that process matched it. Check the name");
    }
}

static void destroy(struct session *session, struct breakpoint *breakpoint)
{
    forget_code(session, breakpoint);
    arena_deinit(&breakpoint->strings);
    free(breakpoint);
}

void breakpoint_remove(struct session *session, struct breakpoint *breakpoint)
{
    struct breakpoint_set *set = session->breakpoints;
    size_t kept = 0;
    bool has_throws = false;
    vector_foreach (each, &set->all) {
        has_throws |= *each != breakpoint && (*each)->is_throw;
        if (*each != breakpoint)
            set->all.items[kept++] = *each;
    }
    set->all.count = kept;
    if (breakpoint)
        destroy(session, breakpoint);
    if (!has_throws)
        hook_remove(session, &set->throw_hook);
    if (kept)
        return;
    forget_process(session, set);
    compile_watch_remove(session, set);
}

// Precompiled code can be written to, but is replaced by the JIT's once it is hot.
static struct error *check_access(struct session *session, struct runtime *runtime,
                                  struct breakpoint *breakpoint)
{
    struct breakpoint_set *set = breakpoint->set;
    if (!set->access)
        TRY(code_access_find(session, runtime->target, &set->access));
    const char *limit = code_access_limit(set->access);
    if (set->access == ACCESS_NONE && !breakpoint->bodies.count)
        return error_new(ERROR_UNSUPPORTED, "%s", limit);
    if (limit)
        breakpoint_tell(session, breakpoint, "%s", limit);
    return NULL;
}

static struct error *set_now(struct session *session, struct runtime *runtime, struct breakpoint *breakpoint)
{
    TRY(search(session, runtime, breakpoint, &breakpoint->set->modules, true));
    return breakpoint->is_throw ? NULL : check_access(session, runtime, breakpoint);
}

// Returns NULL without memory.
static struct breakpoint *copy(struct breakpoint_set *set, const struct breakpoint *wanted)
{
    struct breakpoint *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    *made = (struct breakpoint){set,          set->last_number + 1, wanted->is_throw, wanted->only_counts,
                                wanted->spec, wanted->label};
    const char **strings[] = {&made->spec.module, &made->spec.name, &made->label};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (*strings[i] && !(*strings[i] = arena_string(&made->strings, *strings[i]))) {
            destroy(NULL, made);
            return NULL;
        }
    }
    return made;
}

static struct error *add(struct session *session, const struct breakpoint *wanted,
                         struct breakpoint **breakpoint)
{
    struct breakpoint_set *set = session->breakpoints;
    if (!set->all.count)
        TRY(compile_watch_add(
            session, (struct compile_listener){on_process, on_compilation, on_loss, on_end, .context = set}));
    else
        TRY(compile_watch_find_process(session));
    struct runtime *runtime;
    TRY(runtime_if_started(session, &runtime));
    if (runtime)
        TRY(follow_modules(session, runtime, NULL));
    *breakpoint = copy(set, wanted);
    if (!*breakpoint)
        return error_no_memory();
    if (runtime && set->modules.count)
        TRY(set_now(session, runtime, *breakpoint));
    if (!wanted->is_throw && is_unaided_lldb(session))
        breakpoint_tell(
            session, *breakpoint,
            "a hit can be repeated if a GC or a signal comes during it. Under 'clrlens lldb' it is not");
    if (!wanted->is_throw && !wanted->spec.line && name_has_arguments(wanted->spec.name))
        breakpoint_tell(session, *breakpoint,
                        "generic arguments are ignored, so it covers every instantiation");
    set->last_number++;
    return vector_push(&set->all, *breakpoint);
}

struct error *breakpoint_add(struct session *session, struct writer *out, const struct breakpoint *wanted,
                             const struct breakpoint **added)
{
    if (!session->breakpoints && !(session->breakpoints = calloc(1, sizeof *session->breakpoints)))
        return error_no_memory();
    struct breakpoint *breakpoint = NULL;
    session->breakpoints->out = out;
    struct error *error = add(session, wanted, &breakpoint);
    session->breakpoints->out = NULL;
    if (error)
        breakpoint_remove(session, breakpoint);
    else
        *added = breakpoint;
    return error;
}

void breakpoint_set_destroy(struct breakpoint_set *set)
{
    if (!set)
        return;
    vector_foreach (breakpoint, &set->all)
        destroy(NULL, *breakpoint);
    vector_deinit(&set->all);
    vector_deinit(&set->modules);
    vector_deinit(&set->module_hooks);
    free(set);
}
