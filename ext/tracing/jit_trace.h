// The session's trace of compilations: the one that is running, or the last.
#pragma once

#include "jit/trace_summary.h"
#include "output/trace_file.h"
#include "words.h"

struct session;

enum trace_state { TRACE_WAITING, TRACE_RUNNING, TRACE_ENDED };

struct jit_trace {
    enum trace_state state;
    struct words filters;
    struct trace_file file;
    struct trace_summary summary;
    uint64_t last_order;
    struct error *loss;          // why it did not follow its process
    struct error *write_failure; // after which there is only the summary
    struct map cpu_times;        // of each thread at its last compilation
    struct arena storage;
};

// Replaces the session's last trace, unless it fails. `filters` are beginnings of full names.
MUST_CHECK struct error *jit_trace_start(struct session *session, const char *path,
                                         const char *const *filters, size_t filter_count);

void jit_trace_stop(struct session *session);
void jit_trace_destroy(struct jit_trace *trace);
