// What /proc says of a process on this machine.
#pragma once

#include "base/text.h"
#include "target/target.h"

#include <sys/types.h>

enum { PROC_NAME_SIZE = 64, PROC_ID_COUNT = 3 };

struct proc_status {
    char name[PROC_NAME_SIZE];
    char state; // R, S, D, T, t, Z or X
    pid_t process;
    pid_t parent;
    pid_t tracer;
    bool is_nested;                // in a pid namespace below ours
    pid_t own_id;                  // the thread's, in its own namespace
    unsigned users[PROC_ID_COUNT]; // real, effective and saved
    unsigned groups[PROC_ID_COUNT];
    uint64_t permitted; // capabilities
    uint64_t effective;
    bool has_seccomp_filter;
};

// Returns false if there is no such thread.
bool proc_read_status(pid_t thread, struct proc_status *status);

static inline bool proc_has_exited(const struct proc_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

// Whether the process is traced by us, or by a child of ours such as lldb's server.
bool proc_is_traced_by_us(pid_t process);

MUST_CHECK struct error *proc_list_processes(thread_list *processes);
MUST_CHECK struct error *proc_list_threads(pid_t process, thread_list *threads);

// The main thread, or another if that has exited: /proc then shows no memory or files under the pid.
pid_t proc_living_thread(pid_t process);

// Adds the mappings in the order of their addresses. Fails with ERROR_PERMISSION or ERROR_NO_TARGET.
MUST_CHECK struct error *proc_list_mappings(pid_t thread, struct mapping_list *mappings);

// For the entries of /proc/THREAD. These set errno.
int proc_open(pid_t thread, const char *name);
bool proc_read_entry(pid_t thread, const char *name, struct text *contents);
bool proc_read_link(pid_t thread, const char *name, char *link, size_t size);

// How long the thread has run, or zero where the kernel does not say.
uint64_t proc_cpu_nanoseconds(pid_t thread);

// Whether the entry leads to the same file or namespace as our own does.
bool proc_entry_is_ours(pid_t thread, const char *name);

NEVER_NULL MUST_CHECK struct error *proc_gone_error(pid_t process);

// Says where in the kernel a thread that does not stop is asleep.
NEVER_NULL MUST_CHECK struct error *proc_stuck_error(pid_t thread);
