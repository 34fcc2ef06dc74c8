#include "session.h"

#include "base/cleanup.h"
#include "tracing/breakpoints.h"
#include "tracing/jit_trace.h"

struct session *session_create(const struct host *host)
{
    struct session *session = calloc(1, sizeof *session);
    if (session)
        session->host = *host;
    return session;
}

static void close_target(struct session *session)
{
    runtime_destroy(TAKE(session->runtime));
    target_destroy(TAKE(session->target));
    session->chosen_thread = 0;
    symbol_keeper_forget_target(&session->symbols);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    compile_watch_deinit(&session->compile_watch);
    jit_trace_destroy(session->jit_trace);
    breakpoint_set_destroy(session->breakpoints);
    vector_deinit(&session->hooks.all);
    session->compile_watch = (struct compile_watch){0};
    close_target(session);
    session_forget_runtime(session);
    file_settings_deinit(&session->search);
    symbol_keeper_deinit(&session->symbols);
    text_deinit(&session->identity);
    free(session);
}

void session_watch_target(struct session *session, struct target *target)
{
    target_set_interrupt_poll(target, session->host.interrupted, session->host.context);
    target_set_progress_sink(target, progress_report, &session->progress);
}

struct error *session_open_target(struct session *session)
{
    const struct host *host = &session->host;
    CLEANUP(text_deinit) struct text identity = {0};
    if (host->identify_target)
        TRY(host->identify_target(host->context, &identity));
    TRY(text_error(&identity));
    if (session->target && strcmp(text_string(&identity), text_string(&session->identity)) == 0)
        return NULL;
    close_target(session);
    text_deinit(&session->identity);
    session->identity = identity;
    identity = (struct text){0};
    TRY(host->open_target(host->context, &session->target));
    session_watch_target(session, session->target);
    return NULL;
}

struct error *session_target(struct session *session, struct target **target)
{
    if (!session->is_stopped) {
        TRY(session_open_target(session));
        uint64_t stop_id;
        TRY(target_stop(session->target, &stop_id));
        session->is_stopped = true;
        if (stop_id != session->stop_id ||
            (session->runtime && fallback_files_changed(session->runtime->files)))
            runtime_destroy(TAKE(session->runtime));
        session->stop_id = stop_id;
    }
    *target = session->target;
    return NULL;
}

struct error *session_runtime(struct session *session, struct runtime **runtime)
{
    struct target *target;
    TRY(session_target(session, &target));
    session->runtime_number += !session->runtime;
    struct error *error = session->runtime ? NULL : runtime_open(target, &session->search, &session->runtime);
    session->lacks_runtime = error;
    *runtime = session->runtime;
    return error;
}

struct error *session_runtime_image(struct session *session, struct runtime_image *image)
{
    struct file_fallback *files = file_fallback_create(session->target, &session->search);
    struct error *error = files ? runtime_image_find(session->target, files, image) : error_no_memory();
    file_fallback_destroy(files);
    return error;
}

void session_resume(struct session *session)
{
    if (session->is_stopped)
        target_resume(session->target);
    session->is_stopped = false;
    session->lacks_runtime = false;
    progress_end(&session->progress);
}

void session_forget_runtime(struct session *session)
{
    runtime_destroy(TAKE(session->runtime));
    kept_runtime_deinit(&session->compile_watch.kept);
    symbol_keeper_outdate(&session->symbols);
}

struct error *session_follow_directories(struct session *session)
{
    const struct host *host = &session->host;
    CLEANUP(directory_list_deinit) directory_list now = {0};
    if (host->list_directories)
        TRY(host->list_directories(host->context, &now));
    directory_list before = session->search.debugger_directories;
    if (directory_lists_are_equal(&now, &before))
        return NULL;
    session_forget_runtime(session);
    session->search.debugger_directories = now;
    now = before;
    return NULL;
}

struct error *session_add_search_directory(struct session *session, const char *path)
{
    TRY(directory_list_add_existing(&session->search.directories, path));
    session_forget_runtime(session);
    return NULL;
}

void session_clear_search_directories(struct session *session)
{
    session_forget_runtime(session);
    directory_list_deinit(&session->search.directories);
}
