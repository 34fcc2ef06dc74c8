// The totals of a trace, by each thing that a slow start can be blamed on.
#pragma once

#include "jit/trace_record.h"

enum trace_grouping {
    BY_TIER,
    BY_MODULE,
    BY_NAMESPACE,
    BY_CALL_SITE,   // the newest frame
    BY_SOURCE_LINE, // each frame that has a line, once for a record
    GROUPING_COUNT,
};

enum trace_measure { MEASURE_COUNT, MEASURE_TIME, MEASURE_BYTES, MEASURES };

struct trace_totals {
    uint64_t foreground[MEASURES];
    uint64_t background[MEASURES];
};

struct trace_group {
    struct call_site key; // `method` is the name of a tier, module or namespace too
    struct trace_totals totals;
    uint64_t last_record;
};

// Zero-initialise it.
struct trace_summary {
    struct trace_totals totals;
    uint64_t records;
    uint64_t partial_records;
    uint64_t filtered;
    VECTOR(struct trace_group *) groups[GROUPING_COUNT];
    struct map by_hash[GROUPING_COUNT];
    struct arena storage;
};

MUST_CHECK struct error *trace_summary_add(struct trace_summary *summary, const struct trace_record *record);
void trace_summary_deinit(struct trace_summary *summary);
