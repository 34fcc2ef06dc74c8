// What each managed thread waits for, and which threads it waits on.
#pragma once

#include "hang/blocking.h"
#include "hang/locks.h"
#include "hang/wait_kind.h"

struct blocker {
    struct lock_owner owner;
    struct waiter *waiter; // NULL if the owner has ended
    bool is_ahead;         // it does not hold the lock, but gets it first
};

struct waiter {
    const struct managed_thread *thread;
    struct stack stack;
    const struct stack_frame *site; // see call_site_find
    bool runs_work_item;            // of the thread pool
    enum kernel_wait kernel;
    enum wait_kind kind;
    enum { TIME_UNKNOWN, TIME_LIMITED, TIME_UNLIMITED } time;
    uint64_t object;                 // zero if there is none, or it is not known
    uint64_t method_table;           // of a class constructor
    VECTOR(struct blocker) blockers; // it must wait for all of them
};

// Zero-initialise it.
struct wait_graph {
    struct runtime *runtime;
    const managed_thread_list *threads;
    VECTOR(struct waiter) waiters; // all threads that have started and not ended
    VECTOR(struct error *) gaps;   // what could not be read
    struct blocking_reader records;
    bool has_monitors;
    struct map monitors; // from a Lock to the sync block that it serves
    sync_block_list blocks;
};

// `threads` must outlive it. What one thread's wait lacks goes to the gaps.
MUST_CHECK struct error *wait_graph_read(struct runtime *runtime, const managed_thread_list *threads,
                                         struct wait_graph *graph);
void wait_graph_deinit(struct wait_graph *graph);

// Consumes `error`, and adds it to the gaps unless it is fatal.
MUST_CHECK struct error *wait_graph_note_gap(struct wait_graph *graph, struct error *error);

// What tells one thing that is waited for from another.
static inline uint64_t waiter_subject(const struct waiter *waiter)
{
    return waiter->object ? waiter->object : waiter->method_table;
}
