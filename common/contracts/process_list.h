// Finds the .NET processes of this machine in /proc, without attaching to any.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <sys/types.h>

struct dotnet_process {
    pid_t pid;
    pid_t own_pid; // in its own pid namespace
    unsigned user;
    bool is_readable;      // otherwise it is known only by the names of its threads
    bool is_contained;     // it has its own pids, mounts or root
    const char *kind;      // see runtime_kind_name; NULL where unknown
    const char *runtime;   // the path of the file that holds it; NULL where unknown
    const char *version;   // NULL where unknown
    const char *arguments; // each is terminated
    size_t arguments_size;
};

struct process_list {
    VECTOR(struct dotnet_process) all; // by pid
    size_t unreadable;                 // processes of any kind whose mappings we may not read
    struct arena strings;
};

MUST_CHECK struct error *process_list_read(struct process_list *list);
void process_list_deinit(struct process_list *list);
