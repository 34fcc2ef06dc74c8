// What /proc says of a process on this machine.
#pragma once

#include "target/target.h"

#include <sys/types.h>

struct proc_status {
    char state; // R, S, D, T, t, Z or X
    pid_t process;
    pid_t tracer;
};

// Returns false if there is no such thread.
bool proc_read_status(pid_t thread, struct proc_status *status);

MUST_CHECK struct error *proc_list_threads(pid_t process, thread_list *threads);

// Adds the mappings in the order of their addresses.
MUST_CHECK struct error *proc_list_mappings(pid_t thread, struct mapping_list *mappings);

NEVER_NULL MUST_CHECK struct error *proc_gone_error(pid_t process);
