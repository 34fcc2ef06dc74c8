// The rankings of `jittrace report`.
#pragma once

#include "jit/trace_summary.h"
#include "output/writer.h"

struct report_choice {
    enum trace_measure order;
    uint64_t rows; // of each table
    bool foreground_only;
};

MUST_CHECK struct error *jit_report_put(struct writer *out, const struct trace_summary *summary,
                                        const struct report_choice *choice);
