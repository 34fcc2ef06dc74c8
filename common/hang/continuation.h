// What runs when a task completes. The framework puts it inside wrappers, which these take off.
#pragma once

#include "heap/value.h"

enum task_role {
    ROLE_NONE,
    ROLE_TASK,
    ROLE_BOX,          // a task that holds a state machine
    ROLE_POOLED_BOX,   // holds a state machine, and is the source of its ValueTask
    ROLE_RUNTIME_TASK, // a task that holds a chain of runtime-async continuations
    ROLE_DELEGATE,
    ROLE_BLOCKED_THREAD,
    ROLE_WRAPPER,
    ROLE_WORK_ITEM, // a callback with its state
};

// Zero-initialise the rest.
struct task_reader {
    struct runtime *runtime;
    struct map roles; // by MethodTable
    struct map sites; // see async_site.h
    struct arena arena;
};

void task_reader_deinit(struct task_reader *reader);

MUST_CHECK struct error *task_role_of(struct task_reader *reader, const struct exact_type *type,
                                      enum task_role *role);

// Whether objects of the role are awaited, and so have continuations of their own.
static inline bool role_is_awaitable(enum task_role role)
{
    return role == ROLE_TASK || role == ROLE_BOX || role == ROLE_POOLED_BOX || role == ROLE_RUNTIME_TASK;
}

// Makes a continuation or a work item the task, box or delegate that it leads to, if any.
MUST_CHECK struct error *continuation_unwrap(struct task_reader *reader, struct value *value);

// Adds what waits for a task or a pooled box, unwrapped. `machine` is its state machine, or null. On failure
// the list keeps all that could be read.
MUST_CHECK struct error *continuations_list(struct task_reader *reader, const struct value *awaitable,
                                            const struct value *machine, address_list *waiters);
