// lldb 14 stops threads with SIGSTOP. One that stops for another reason first keeps the signal, which then
// stops the whole process as soon as lldb has let go of it.
#include "preload.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

// To a process in a container, a sender outside it has no id.
static bool has_own_stop_pending(ptrace_function *real_ptrace, pid_t thread)
{
    siginfo_t pending;
    struct __ptrace_peeksiginfo_args next = {.nr = 1};
    for (; real_ptrace(PTRACE_PEEKSIGINFO, thread, &next, &pending) == 1; next.off++) {
        if (pending.si_signo == SIGSTOP && pending.si_code == SI_TKILL &&
            (pending.si_pid == getpid() || !pending.si_pid))
            return true;
    }
    return false;
}

void own_stops_cancel(ptrace_function *real_ptrace, pid_t thread)
{
    if (has_own_stop_pending(real_ptrace, thread))
        kill(thread, SIGCONT);
}
