#include "stop_events.h"

#include "analysis/routine_signal.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "damage_report.h"
#include "output/escape.h"

void session_warn_once(struct session *session, const char *message)
{
    struct map *reported = &session->symbols.reported;
    uint64_t hash = hash_bytes(0, message, strlen(message));
    if (map_get(reported, hash))
        return;
    error_destroy(map_put(reported, hash, session));
    CLEANUP(text_deinit) struct text line = {0};
    text_append(&line, "warning: clrlens: ");
    escape_for_terminal(&line, message);
    text_append_char(&line, '\n');
    if (!line.failed)
        error_destroy(session->host.write(session->host.context, STREAM_WARNINGS, line.data, line.length));
}

struct error *session_require_symbols(struct session *session, struct error **omission)
{
    struct symbol_keeper *keeper = &session->symbols;
    struct target *target;
    struct runtime *runtime;
    TRY(session_target(session, &target));
    bool is_stale = !keeper->has_survey;
    if (!is_stale && keeper->stop_id != session->stop_id)
        TRY(code_survey_is_stale(&keeper->survey, target, &is_stale));
    keeper->stop_id = session->stop_id;
    if (!is_stale)
        return NULL;
    keeper->has_survey = false;
    TRY(session_runtime(session, &runtime));
    return symbol_keeper_update(keeper, &session->host, runtime, omission);
}

static struct error *update(struct session *session, uint64_t libraries, struct error **omission)
{
    struct symbol_keeper *keeper = &session->symbols;
    TRY(session_open_target(session));
    // A live process stops too often for this, so there it is left to commands.
    if (target_about(session->target)->core_path)
        TRY(session_follow_directories(session));
    if (keeper->lacks_runtime && keeper->libraries == libraries)
        return NULL;
    struct error *error = session_require_symbols(session, omission);
    // Trying again helps only while the runtime starts, or after Ctrl-C.
    keeper->lacks_runtime =
        error && error->code != ERROR_NOT_READY && error->code != ERROR_INTERRUPTED &&
        (!session->runtime || error->code == ERROR_UNSUPPORTED || target_about(session->target)->core_path);
    keeper->libraries = libraries;
    return error;
}

bool session_update_symbols(struct session *session, uint64_t libraries)
{
    struct symbol_keeper *keeper = &session->symbols;
    // Reading registers for a command can set off the debugger's hooks.
    if (session->is_stopped)
        return false;
    compile_watch_note_stop(session);
    if (keeper->is_off)
        return false;
    CLEANUP(error_cleanup) struct error *omission = NULL;
    CLEANUP(error_cleanup) struct error *error = update(session, libraries, &omission);
    if (session->is_stopped)
        error = damage_explain(session, error);
    session_resume(session);
    bool is_running = error && error->code == ERROR_NOT_READY && !keeper->files_are_outdated;
    bool is_gone = error && (error->code == ERROR_NO_TARGET || error->code == ERROR_NO_RUNTIME);
    if (error && !is_running)
        error_destroy(symbol_keeper_unload(keeper, &session->host));
    if (error && !is_gone && error->code != ERROR_NOT_READY && error->code != ERROR_INTERRUPTED) {
        error = error_context(error, "managed frames have no symbols");
        session_warn_once(session, error->message);
    }
    if (omission)
        session_warn_once(session, omission->message);
    if (session->runtime) {
        vector_foreach (notice, &session->runtime->notices)
            session_warn_once(session, *notice);
        session->runtime->notices.count = 0;
    }
    return keeper->has_survey;
}

static struct error *judge_signal(struct session *session, bool *is_routine)
{
    struct target *target;
    struct stop_signal signal;
    struct runtime *runtime;
    TRY(session_target(session, &target));
    TRY(target_signal(target, &signal));
    if (!signal_may_be_routine(&signal))
        return NULL;
    TRY(session_runtime(session, &runtime));
    return signal_is_routine(runtime, &signal, is_routine);
}

bool session_should_pass_signal(struct session *session)
{
    bool is_routine = false;
    if (session->stops_at_all_signals || session->is_stopped)
        return false;
    CLEANUP(error_cleanup) struct error *error = judge_signal(session, &is_routine);
    session_resume(session);
    return !error && is_routine;
}
