// What the runtime and the kernel record of a thread's wait.
#pragma once

#include "analysis/stack_walk.h"

struct blocking {
    enum {
        BLOCKING_NONE,
        // These four are in the order of the runtime's own numbers.
        BLOCKING_MONITOR,      // `target` is a sync block
        BLOCKING_MONITOR_WAIT, // the same
        BLOCKING_LOCK,         // `target` is a System.Threading.Lock
        BLOCKING_CONDITION,    // `target` is the Condition behind a Monitor.Wait of .NET 11
        BLOCKING_RUNTIME_LOCK, // `target` is the runtime's Thread that holds it
    } kind;
    uint64_t target;
    uint64_t method_table; // whose class constructor a lock of the runtime's guards, or zero
    bool is_timed;
};

struct blocking_reader {
    struct runtime *runtime;
    const struct member *newest; // the thread static that points to a thread's record, if there is one
};

MUST_CHECK struct error *blocking_reader_open(struct runtime *runtime, struct blocking_reader *reader);

// The thread's innermost wait.
MUST_CHECK struct error *blocking_read(const struct blocking_reader *reader,
                                       const struct managed_thread *thread, struct blocking *blocking);

enum kernel_wait {
    KERNEL_NOT_WAITING,
    KERNEL_WAITING, // in another call than futex, which may have a time limit
    KERNEL_WAITING_TIMED,
    KERNEL_WAITING_FOR_MUTEX, // with no time limit, like the next
    KERNEL_WAITING_FOR_CONDITION,
};

MUST_CHECK struct error *kernel_wait_read(struct runtime *runtime, uint64_t os_id, enum kernel_wait *wait);

enum native_caller {
    CALLER_UNKNOWN,
    CALLER_RUNTIME, // its own code is among the newest native frames
    CALLER_FOREIGN,
};

MUST_CHECK struct error *native_caller_find(struct runtime *runtime, const struct managed_thread *thread,
                                            enum native_caller *caller);
