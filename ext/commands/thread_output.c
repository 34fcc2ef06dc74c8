#include "commands/thread_output.h"

#include "base/cleanup.h"
#include "contracts/feature_checks.h"
#include "contracts/fields.h"

#include <inttypes.h>

enum { MAX_NAME_LENGTH = 1024 };

struct error *all_threads_read(struct invocation *call, struct all_threads *threads)
{
    threads->out = call->out;
    TRY(invocation_runtime(call, &threads->runtime));
    TRY(feature_require(threads->runtime, FEATURE_THREADS));
    TRY(session_thread_numbers(call->session, &threads->numbers));
    return out_tolerate(call->out, managed_threads_list(threads->runtime, &threads->managed));
}

void all_threads_deinit(struct all_threads *threads)
{
    thread_numbers_deinit(&threads->numbers);
    vector_deinit(&threads->managed);
}

static struct error *read_name(struct runtime *runtime, const struct managed_thread *thread,
                               const char **name)
{
    uint64_t object;
    uint64_t string = 0;
    TRY(thread_object(runtime, thread, &object));
    if (object)
        TRY(object_reference_field(runtime, object, "_name", &string));
    return object_string(runtime, string, MAX_NAME_LENGTH, name);
}

struct error *thread_name(const struct all_threads *threads, const struct managed_thread *thread,
                          const char **name)
{
    *name = NULL;
    struct error *error = thread ? read_name(threads->runtime, thread, name) : NULL;
    if (error && error->code == ERROR_UNREADABLE && target_about(threads->runtime->target)->core_path) {
        // One warning will do for a dump without the heap.
        error_destroy(error);
        error = error_new(ERROR_UNREADABLE, "it is not in the dump");
    }
    return out_tolerate(threads->out, error_context(error, "cannot read a thread's name"));
}

struct error *thread_put_identity(const struct all_threads *threads, uint64_t os_id,
                                  const struct managed_thread *thread, struct text *line)
{
    struct writer *out = threads->out;
    const struct numbered_thread *numbered = thread_numbers_find(&threads->numbers, os_id);
    const char *name;
    TRY(thread_name(threads, thread, &name));
    text_printf(line, "0x%" PRIx64, os_id);
    out_number(out, "os_id", NULL, os_id);
    if (numbered) {
        out_number(out, "number", NULL, numbered->number);
        text_printf(line, " (%" PRIu64 ")", numbered->number);
    } else {
        out_null(out, "number");
    }
    if (thread)
        out_number(out, "id", NULL, thread->id);
    else
        out_null(out, "id");
    out_string(out, "name", NULL, name);
    if (name)
        text_printf(line, " \"%s\"", name);
    return text_error(line);
}

struct error *thread_put_heading(const struct all_threads *threads, uint64_t os_id,
                                 const struct managed_thread *thread)
{
    CLEANUP(text_deinit) struct text line = {0};
    TRY(thread_put_identity(threads, os_id, thread, &line));
    out_line(threads->out, "OS Thread Id: %s", text_string(&line));
    return NULL;
}
