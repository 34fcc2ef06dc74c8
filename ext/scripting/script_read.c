#include "scripting/script_read.h"

#include "base/cleanup.h"
#include "base/memory_shortage.h"
#include "damage_report.h"
#include "execute.h"
#include "target/shrink_guard.h"

static bool has_same_runtime(const struct script_read *read)
{
    return read->session->runtime && read->session->runtime_number == read->runtime_number;
}

// A debugger's process that is gone, or that runs, is at another stop.
static struct error *unless_code(struct error *error, enum error_code code)
{
    if (error->code == code)
        error_destroy(TAKE(error));
    return error;
}

// session_target would also look at every file in use, which is too slow to do for each field.
static struct error *check_same_stop(struct script_read *read)
{
    struct session *session = read->session;
    uint64_t stop_id;
    struct error *error = session_open_target(session);
    if (error)
        return unless_code(error, ERROR_NO_TARGET);
    if (!has_same_runtime(read))
        return NULL;
    error = target_stop(session->target, &stop_id);
    if (error)
        return unless_code(error, ERROR_NOT_READY);
    session->is_stopped = true;
    read->runtime = stop_id == session->stop_id ? session->runtime : NULL;
    return NULL;
}

struct error *script_read_begin(struct script_read *read)
{
    struct session *session = read->session;
    read->trips = shrink_guard_trips();
    read->shortages = memory_shortage_count();
    read->is_anew = !read->runtime_number;
    if (read->is_anew) {
        TRY(session_follow_directories(session));
        TRY(session_runtime(session, &read->runtime));
        read->runtime_number = session->runtime_number;
        return NULL;
    }
    if (!has_same_runtime(read))
        return NULL;
    if (session->is_stopped) {
        read->runtime = session->runtime;
        return NULL;
    }
    return check_same_stop(read);
}

static void take_notices(struct script_read *read)
{
    struct runtime *runtime = read->runtime;
    vector_foreach (notice, &runtime->notices)
        text_append_bytes(&read->notices, *notice, strlen(*notice) + 1);
    runtime->notices.count = 0;
    if (read->is_anew && runtime->standing_notice)
        text_append_bytes(&read->notices, runtime->standing_notice, strlen(runtime->standing_notice) + 1);
}

struct error *script_read_end(struct script_read *read, struct error *error)
{
    struct session *session = read->session;
    if (read->runtime)
        take_notices(read);
    if (error && session->is_stopped && target_about(session->target)->core)
        error = damage_explain(session, error);
    // A system call for each field that reads well would cost more than the read.
    if ((error || read->is_anew) && session->is_stopped)
        error = damage_check_still_there(session->target, error);
    bool has_tripped = shrink_guard_trips() != read->trips;
    bool lacked_memory = memory_shortage_count() != read->shortages;
    if (has_tripped || lacked_memory) {
        session_forget_runtime(session);
        error_destroy(error);
        error = has_tripped
                    ? error_new(ERROR_UNREADABLE,
                                "a file shrank or failed while it was being read. Open the dump again")
                    : error_no_memory();
    }
    if (error || !read->keeps_target)
        session_resume(session);
    return error;
}

static struct error *append_output(void *text, enum stream stream, const char *bytes, size_t size)
{
    if (stream == STREAM_OUTPUT)
        text_append_bytes(text, bytes, size);
    return text_error(text);
}

struct sink text_sink(struct text *text)
{
    return (struct sink){append_output, text};
}

struct error *script_command(struct session *session, const char *line, struct text *answer)
{
    CLEANUP(outcome_deinit) struct outcome outcome = {0};
    session_resume(session);
    execute_line_into(session, line, text_sink(answer), &outcome);
    if (outcome.was_interrupted)
        return error_interrupted();
    bool is_cut = !answer->length || answer->data[answer->length - 1] != '\n';
    return outcome_failed(&outcome) && is_cut ? error_no_memory() : text_error(answer);
}
