#include "cli/preflight.h"

#include "base/cleanup.h"
#include "cli/cli_host.h"
#include "target/attach_refusal.h"
#include "target/core_state.h"

#include <inttypes.h>

enum { SLEEP_POLLS = 100, POLL_MICROSECONDS = 10000 };

static bool stays_asleep(pid_t thread)
{
    for (unsigned i = 0; i < SLEEP_POLLS; i++) {
        struct proc_status status;
        if (!proc_read_status(thread, &status) || status.state != 'D')
            return false;
        usleep(POLL_MICROSECONDS);
    }
    return true;
}

static struct error *check_threads(const char *debugger, pid_t process)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    TRY(proc_list_threads(process, &threads));
    vector_foreach (thread, &threads) {
        if (stays_asleep((pid_t)*thread))
            return error_context(proc_stuck_error((pid_t)*thread),
                                 "%s would wait without end, but 'clrlens -p %d' can read the process",
                                 debugger, process);
    }
    return NULL;
}

// The debuggers open a library by its name, and take whatever build they find.
static struct error *check_libraries(const char *debugger, pid_t thread)
{
    CLEANUP(mapping_list_deinit) struct mapping_list mappings = {0};
    TRY(error_unless_fatal(proc_list_mappings(thread, &mappings)));
    vector_foreach (mapping, &mappings.all) {
        if (mapping->is_executable && mapping->is_deleted && strstr(path_base_name(mapping->path), ".so"))
            cli_warn(error_new(
                ERROR_MISSING_FILE,
                "%s was deleted or replaced, so %s's own commands may be wrong in it. 'clrstack -f' "
                "is not affected",
                mapping->path, debugger));
    }
    return NULL;
}

struct error *check_before_attach(const char *debugger, pid_t process)
{
    pid_t thread = proc_living_thread(process);
    struct proc_status status;
    if (!proc_read_status(thread, &status) || proc_has_exited(&status))
        return proc_gone_error(process);
    struct error *refusal = attach_check(thread);
    if (refusal && status.tracer)
        return refusal;
    // The debugger's program may have been given a capability that ours has not.
    if (refusal)
        cli_warn(refusal);
    TRY(check_threads(debugger, process));
    return check_libraries(debugger, thread);
}

struct error *check_before_gdb_opens(const struct target_info *dump)
{
    if (!dump->core->lacks_notes)
        return NULL;
    return error_new(
        ERROR_UNSUPPORTED,
        "the dump is truncated: at least %" PRIu64
        " bytes are missing, and gdb refuses a dump without all of its notes. 'clrlens %s' reads "
        "what is left",
        dump->missing_bytes, dump->core_path);
}
