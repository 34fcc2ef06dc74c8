// Lets a process start children under lldb while breakpoints are being hit.
#include "preload.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_SIGNALLED = 64 };

// The threads that stand at the delivery of a SIGCHLD.
static pid_t signalled[MAX_SIGNALLED];
static size_t signalled_count;

static bool is_lldb_server(void)
{
    static const char server[] = "lldb-server";
    return strncmp(program_invocation_short_name, server, strlen(server)) == 0;
}

static bool take_signalled(pid_t thread)
{
    for (size_t i = 0; i < signalled_count; i++) {
        if (signalled[i] == thread) {
            signalled[i] = signalled[--signalled_count];
            return true;
        }
    }
    return false;
}

void children_note_signal(pid_t thread, int number)
{
    take_signalled(thread);
    if (number == SIGCHLD && signalled_count < MAX_SIGNALLED && is_lldb_server())
        signalled[signalled_count++] = thread;
}

uintptr_t children_amend_request(enum __ptrace_request request, pid_t thread, uintptr_t data)
{
    // Process.Start uses vfork. Told of one, lldb lifts all breakpoints while the other threads run on, and
    // lldb 14 can lose the process. Untraced, the child shares the breakpoints, but runs only a little of
    // libc before its exec. The child of a plain fork may run anything, so lldb must still clear that one.
    if ((request == PTRACE_SETOPTIONS || request == PTRACE_SEIZE) && is_lldb_server())
        return data & ~(uintptr_t)(PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE);
    // lldb 14 forgets one thread's signal while it steps another off a breakpoint. WaitForExit then hangs.
    bool resumes = request == PTRACE_CONT || request == PTRACE_SINGLESTEP || request == PTRACE_DETACH;
    return resumes && take_signalled(thread) && !data ? SIGCHLD : data;
}
