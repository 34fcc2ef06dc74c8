// The Thread contract: the threads that the runtime knows.
#pragma once

#include "contracts/runtime.h"

enum {
    THREAD_IS_HIJACKED = 0x80,
    THREAD_IS_BACKGROUND = 0x200,
    THREAD_IS_UNSTARTED = 0x400,
    THREAD_IS_DEAD = 0x800, // .NET 10
    THREAD_IS_STOPPED = 0x10000,
    THREAD_IS_POOL_WORKER = 0x1000000,
    THREAD_IS_WAITING = 0x2000000,
};

struct managed_thread {
    uint64_t address;
    uint64_t os_id;     // as the target has it; zero unless it is running
    uint64_t own_os_id; // as the process knows it, which differs in a pid namespace
    uint32_t id;
    uint32_t state;
    bool is_cooperative; // the GC must wait for it
    bool is_finalizer;
    bool is_suspending; // the others, for a GC
};

typedef VECTOR(struct managed_thread) managed_thread_list;

struct thread_counts {
    uint32_t total;
    uint32_t unstarted;
    uint32_t background;
    uint32_t pending;
    uint32_t dead;
};

MUST_CHECK struct error *thread_counts_read(struct runtime *runtime, struct thread_counts *counts);

// On failure the list keeps the threads before the fault. It is a failure too if a thread has an `own_os_id`
// for which no `os_id` can be found.
MUST_CHECK struct error *managed_threads_list(struct runtime *runtime, managed_thread_list *threads);

// Returns NULL if none of them has this OS id.
const struct managed_thread *managed_thread_find(const managed_thread_list *threads, uint64_t os_id);

// The same for one thread, which must be running. A kept runtime need not list them all for that.
MUST_CHECK struct error *managed_thread_of(struct runtime *runtime, uint64_t os_id,
                                           struct managed_thread *thread);

// Whether the runtime is stopping its threads, or has them stopped.
MUST_CHECK struct error *threads_are_suspending(struct runtime *runtime, bool *is_suspending);

// Its System.Threading.Thread, or zero if nobody has asked for one.
MUST_CHECK struct error *thread_object(struct runtime *runtime, const struct managed_thread *thread,
                                       uint64_t *object);

MUST_CHECK struct error *thread_allocation_range(struct runtime *runtime, const struct managed_thread *thread,
                                                 uint64_t *next, uint64_t *limit);

// The exceptions that it is throwing or handling, newest first. Each later one's handler is still running.
MUST_CHECK struct error *thread_exceptions(struct runtime *runtime, const struct managed_thread *thread,
                                           address_list *exceptions);
