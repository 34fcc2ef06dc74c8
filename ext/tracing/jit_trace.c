#include "tracing/jit_trace.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/first_error.h"
#include "session.h"
#include "target/procfs.h"

static bool is_wanted(const struct jit_trace *trace, const char *name)
{
    vector_foreach (prefix, &trace->filters.all) {
        if (strncmp(name, *prefix, strlen(*prefix)) == 0)
            return true;
    }
    return !trace->filters.all.count;
}

// The runtime's clock goes on while a debugger holds the thread, and its CPU time does not.
static struct error *measure(struct jit_trace *trace, struct target *target,
                             const struct compilation *compilation, struct trace_record *record)
{
    record->duration_ns = record->elapsed_ns = compilation->nanoseconds;
    uint64_t os_id = compilation->thread.os_id;
    uint64_t used = target_about(target)->is_local ? proc_cpu_nanoseconds((pid_t)os_id) : 0;
    if (!used)
        return NULL;
    uint64_t *earlier = map_get(&trace->cpu_times, os_id);
    if (!earlier && !(earlier = arena_alloc(&trace->storage, sizeof *earlier)))
        return error_no_memory();
    if (used > *earlier)
        record->duration_ns = MIN(record->elapsed_ns, used - *earlier);
    *earlier = used;
    return map_put(&trace->cpu_times, os_id, earlier);
}

static struct error *add_record(struct jit_trace *trace, struct trace_record *record)
{
    record->microseconds = nanoseconds_on(CLOCK_REALTIME) / MICROSECOND;
    record->order = trace->summary.records + trace->summary.filtered + 1;
    record->filtered = record->order - trace->last_order - 1;
    trace->last_order = record->order;
    TRY(trace_summary_add(&trace->summary, record));
    struct error *error = trace_file_add(&trace->file, record);
    if (error && !trace->write_failure)
        trace->write_failure = error_copy(error);
    return error;
}

static void end(struct session *session, void *context)
{
    struct jit_trace *trace = context;
    compile_watch_remove(session, trace);
    if (trace->state == TRACE_WAITING && !trace->loss)
        trace->loss = error_new(ERROR_NO_RUNTIME, "it ended before any process had loaded the .NET runtime");
    trace->state = TRACE_ENDED;
    error_destroy(first_error_keep(&trace->write_failure, trace_file_close(&trace->file)));
}

// A compilation that cannot be read still gets its record, so that the file tells of it.
static void on_loss(struct session *session, void *context, const struct error *reason, bool is_lasting)
{
    struct jit_trace *trace = context;
    if (is_lasting) {
        trace->loss = error_copy(reason);
        end(session, trace);
        return;
    }
    CLEANUP(trace_record_deinit)
    struct trace_record record = {.method = "<unknown>",
                                  .name = "<unknown>",
                                  .type = {"<unknown>", ""},
                                  .is_cut = true,
                                  .problem = error_copy(reason)};
    error_destroy(add_record(trace, &record));
}

static struct error *on_compilation(struct session *session, void *context, struct runtime *runtime,
                                    const struct compilation *compilation, struct hook_hit *hit)
{
    (void)hit;
    struct jit_trace *trace = context;
    CLEANUP(trace_record_deinit) struct trace_record record = {0};
    struct error *error = measure(trace, runtime->target, compilation, &record);
    if (!error)
        error = trace_record_name(runtime, compilation, &record);
    if (!error && !record.problem && !is_wanted(trace, record.method)) {
        trace->summary.filtered++;
        return NULL;
    }
    if (!error)
        error = trace_record_describe(runtime, compilation, &record);
    if (error)
        on_loss(session, trace, error, false);
    return error ? error : add_record(trace, &record);
}

static struct error *on_process(struct session *session, void *context)
{
    (void)session;
    ((struct jit_trace *)context)->state = TRACE_RUNNING;
    return NULL;
}

static struct error *begin(struct session *session, struct jit_trace *trace, const char *path,
                           const char *const *filters, size_t filter_count)
{
    TRY(trace_file_open(path, &trace->file));
    for (size_t i = 0; i < filter_count; i++) {
        const char *kept = arena_string(&trace->filters.storage, filters[i]);
        TRY(kept ? vector_push(&trace->filters.all, kept) : error_no_memory());
    }
    TRY(compile_watch_add(
        session, (struct compile_listener){on_process, on_compilation, on_loss, end, .context = trace}));
    return trace_file_begin(&trace->file);
}

struct error *jit_trace_start(struct session *session, const char *path, const char *const *filters,
                              size_t filter_count)
{
    struct jit_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return error_no_memory();
    struct error *error = begin(session, trace, path, filters, filter_count);
    if (error)
        compile_watch_remove(session, trace);
    jit_trace_destroy(error ? trace : session->jit_trace);
    if (!error)
        session->jit_trace = trace;
    return error;
}

void jit_trace_stop(struct session *session)
{
    end(session, session->jit_trace);
}

void jit_trace_destroy(struct jit_trace *trace)
{
    if (!trace)
        return;
    if (trace->state != TRACE_WAITING)
        error_destroy(trace_file_close(&trace->file));
    trace_file_deinit(&trace->file);
    words_deinit(&trace->filters);
    trace_summary_deinit(&trace->summary);
    error_destroy(trace->loss);
    error_destroy(trace->write_failure);
    map_deinit(&trace->cpu_times);
    arena_deinit(&trace->storage);
    free(trace);
}
