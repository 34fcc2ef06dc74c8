#include "python/own_host.h"

#include "base/clock.h"
#include "dump_opening.h"
#include "target/live_process.h"
#include "target/thread_hold.h"

// Taking the interpreter's lock from a busy thread costs milliseconds.
#define POLL_INTERVAL (50 * MILLISECOND)

struct own_host {
    struct session *session;
    char *path;
    pid_t pid;
    struct thread_hold *hold;
    uint64_t next_poll;
    PyObject *exception_type;
    PyObject *exception;
    PyObject *traceback;
};

// Answers go to the script, so this gets nothing that it would miss.
static struct error *write_nothing(void *context, enum stream stream, const char *bytes, size_t size)
{
    (void)context;
    (void)stream;
    (void)bytes;
    (void)size;
    return NULL;
}

static bool interrupted(void *context)
{
    struct own_host *host = context;
    uint64_t now = monotonic_now();
    if (!host->exception_type && now >= host->next_poll) {
        PyGILState_STATE state = PyGILState_Ensure();
        if (PyErr_CheckSignals() != 0)
            PyErr_Fetch(&host->exception_type, &host->exception, &host->traceback);
        PyGILState_Release(state);
        host->next_poll = now + POLL_INTERVAL;
    }
    return host->exception_type;
}

bool own_host_reraise(struct own_host *host)
{
    if (!host->exception_type)
        return false;
    PyErr_Restore(TAKE(host->exception_type), TAKE(host->exception), TAKE(host->traceback));
    session_resume(host->session);
    return true;
}

static struct error *open_target(void *context, struct target **target)
{
    struct own_host *host = context;
    return host->pid ? live_process_open_keeping(host->pid, &host->hold, target)
                     : dump_open(host->path, interrupted, host, target);
}

struct error *own_host_create(const char *path, pid_t pid, struct own_host **result, struct session **session)
{
    struct own_host *host = calloc(1, sizeof *host);
    if (!host)
        return error_no_memory();
    struct host callbacks = {
        .context = host, .write = write_nothing, .interrupted = interrupted, .open_target = open_target};
    *host = (struct own_host){session_create(&callbacks), strdup(path), pid};
    if (!host->session || !host->path) {
        own_host_destroy(host);
        return error_no_memory();
    }
    *result = host;
    *session = host->session;
    return NULL;
}

void own_host_destroy(struct own_host *host)
{
    if (!host)
        return;
    session_destroy(host->session);
    thread_hold_destroy(host->hold);
    free(host->path);
    free(host);
}

bool own_host_is_attached(const struct own_host *host)
{
    return host->pid;
}

void own_host_resume(struct own_host *host)
{
    session_resume(host->session);
    session_forget_runtime(host->session);
    thread_hold_destroy(TAKE(host->hold));
}
