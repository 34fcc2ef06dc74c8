// Holds every thread of a process still with ptrace, and lets go without a trace.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#include <sys/types.h>

enum { MAX_REGISTER_BYTES = 512 };

struct register_set {
    size_t size;
    uint64_t words[MAX_REGISTER_BYTES / sizeof(uint64_t)];
};

struct held_thread {
    pid_t id;
    int signal; // one that it was about to take, to be handed back
    enum { THREAD_STOPPING, THREAD_HELD, THREAD_STUCK, THREAD_GONE } state;
    struct register_set general;
    struct register_set floating;
};

typedef VECTOR(struct held_thread) held_thread_list;

struct thread_hold;

enum hold_span {
    HOLD_BRIEF, // puts off Ctrl-Z by this thread's signal mask, so release it on this thread
    HOLD_KEPT,  // lasts while a script's code runs, and leaves the mask to that
};

// On failure the process is as it was.
MUST_CHECK struct error *thread_hold_create(pid_t process, enum hold_span span, struct thread_hold **result);

// Threads that exited meanwhile stay on the list as THREAD_GONE. One that is THREAD_STUCK in the kernel
// has no registers, but stops before it runs any code of the process. At least one is held or stuck.
const held_thread_list *thread_hold_threads(const struct thread_hold *hold);

void thread_hold_destroy(struct thread_hold *hold);
