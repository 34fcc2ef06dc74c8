// Works out why the kernel refuses to let us trace a process. It only ever says EPERM.
#pragma once

#include "target/procfs.h"

struct attach_facts {
    struct proc_status process;
    struct proc_status self;
    pid_t tracer; // a process, or zero
    char tracer_name[PROC_NAME_SIZE];
    int ptrace_scope; // Yama's; zero without it
    bool is_filtered; // ptrace fails before it has looked for the process
    bool can_inspect; // the weaker check for reading /proc passes, with which Yama has nothing to do
};

// Returns false if the thread is gone.
bool attach_facts_gather(pid_t thread, struct attach_facts *facts);

NEVER_NULL MUST_CHECK struct error *attach_refusal(const struct attach_facts *facts);

// Foresees a refusal without attaching.
MUST_CHECK struct error *attach_check(pid_t process);
