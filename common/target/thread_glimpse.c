#include "target/thread_glimpse.h"

#include "target/attach_refusal.h"
#include "target/process_access.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLLS = 50 };

enum thread_state { STILL_RUNNING, STOPPED, GONE };

// WNOWAIT leaves its signal with the kernel, which delivers it if we are killed.
static enum thread_state poll_thread(pid_t thread, int *signal)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0)
        return GONE;
    *signal = info.si_status >> 8 ? 0 : info.si_status;
    if (!info.si_pid || info.si_code == CLD_TRAPPED)
        return info.si_pid ? STOPPED : STILL_RUNNING;
    // Its process cannot end until its tracer has heard of this.
    waitid(P_PID, (id_t)thread, &info, WEXITED | WNOHANG | __WALL);
    return GONE;
}

bool glimpse_is_late(const struct glimpser *glimpser, pid_t thread)
{
    vector_foreach (late, &glimpser->late) {
        if (*late == thread)
            return true;
    }
    return false;
}

static struct error *explain_refusal(pid_t thread)
{
    // A thread that is exiting also gives EPERM.
    struct attach_facts facts;
    return errno == ESRCH || !attach_facts_gather(thread, &facts) ? NULL : attach_refusal(&facts);
}

static struct error *hold(struct glimpser *glimpser, pid_t thread, struct registers *registers)
{
    glimpser->held = thread;
    bool was_read;
    return traced_thread_registers(thread, registers, &was_read);
}

struct error *glimpse_begin(struct glimpser *glimpser, pid_t thread, struct registers *registers)
{
    if (glimpse_is_late(glimpser, thread))
        return NULL;
    TRY(vector_make_room(&glimpser->late, sizeof thread));
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return explain_refusal(thread);
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    enum thread_state state = STILL_RUNNING;
    for (unsigned polls = 0; polls < POLLS && state == STILL_RUNNING; polls++)
        state = poll_thread(thread, &glimpser->signal);
    if (state == STOPPED)
        return hold(glimpser, thread, registers);
    return state == GONE ? NULL : vector_push(&glimpser->late, thread);
}

struct error *glimpse_begin_late(struct glimpser *glimpser, struct registers *registers)
{
    for (size_t i = glimpser->late.count; i--;) {
        pid_t thread = glimpser->late.items[i];
        enum thread_state state = poll_thread(thread, &glimpser->signal);
        if (state != STILL_RUNNING)
            glimpser->late.items[i] = glimpser->late.items[--glimpser->late.count];
        if (state == STOPPED)
            return hold(glimpser, thread, registers);
    }
    return NULL;
}

void glimpse_end(struct glimpser *glimpser)
{
    // Only SIGKILL makes this fail. There is room on the list, from glimpse_begin.
    if (glimpser->held && ptrace(PTRACE_DETACH, glimpser->held, NULL, (long)glimpser->signal) != 0)
        error_destroy(vector_push(&glimpser->late, glimpser->held));
    glimpser->held = 0;
}

void glimpser_deinit(struct glimpser *glimpser)
{
    vector_deinit(&glimpser->late);
}
