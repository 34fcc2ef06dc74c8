// How the commands describe waiting threads. What cannot be named becomes a stand-in and a warning.
#pragma once

#include "commands/thread_output.h"
#include "hang/findings.h"

// Zero-initialise it.
struct wait_view {
    struct all_threads threads;
    bool has_all_threads;
    struct wait_graph graph;
};

MUST_CHECK struct error *wait_view_open(struct invocation *call, struct wait_view *view);
void wait_view_deinit(struct wait_view *view);

// Makes warnings of what could not be read.
MUST_CHECK struct error *wait_view_put_gaps(const struct wait_view *view);

// 0x73f5 "orders"
MUST_CHECK struct error *waiter_name_append(const struct wait_view *view, const struct waiter *waiter,
                                            struct text *text);

// "the monitor of Shop.Account 7f335941a628"
MUST_CHECK struct error *waiter_subject_append(const struct wait_view *view, const struct waiter *waiter,
                                               struct text *text);

// The object of a thread in JSON; in text, its lines unless `is_quiet`.
MUST_CHECK struct error *waiter_put(const struct wait_view *view, const struct waiter *waiter, bool is_quiet);

// The array of their OS ids, in JSON alone.
void waiters_put_ids(struct writer *out, const char *key, const waiter_list *waiters);

// Groups the threads by their kinds of wait and call sites, the largest group first.
MUST_CHECK struct error *waiters_put_by_site(const struct wait_view *view, const char *key,
                                             const waiter_list *waiters);

// For Graphviz.
MUST_CHECK struct error *wait_graph_append_dot(const struct wait_view *view, const struct findings *findings,
                                               struct text *dot);
