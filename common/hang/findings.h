// Why a process hangs, as far as one look at its waits can tell.
#pragma once

#include "hang/thread_pool.h"
#include "hang/wait_graph.h"

// The more serious come first.
enum finding_kind {
    FINDING_DEADLOCK,
    FINDING_GC_SUSPENSION,
    FINDING_ABANDONED_LOCK,
    FINDING_TASK_CYCLE,
    FINDING_STARVATION,
    FINDING_FINALIZER,
    FINDING_QUEUE,
    FINDING_KIND_COUNT,
};

typedef VECTOR(const struct waiter *) waiter_list;

struct finding {
    enum finding_kind kind;
    bool is_proved;
    // The cycle, each waiting for the next; those that hold up the GC; the waiters for an abandoned lock; the
    // blocked workers; the finalizer thread; or the owner that others wait for.
    waiter_list threads;
    waiter_list behind; // those that wait for them
};

// Zero-initialise it.
struct findings {
    VECTOR(struct finding) all; // the proved ones first
    struct thread_pool pool;
    uint64_t pending_finalizers;
    waiter_list running; // threads that a GC waits for, and that will stop in a moment if all is well
};

// `has_all_threads` is false if the runtime's list of them is damaged. What cannot be read goes to the
// graph's gaps.
MUST_CHECK struct error *findings_make(struct wait_graph *graph, bool has_all_threads,
                                       struct findings *findings);
void findings_deinit(struct findings *findings);
