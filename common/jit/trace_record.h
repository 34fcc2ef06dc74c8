// What a trace says of one compilation.
#pragma once

#include "jit/compilation.h"
#include "jit/traced_type.h"

enum { MAX_TRACED_FRAMES = 1024 };

struct call_site {
    const char *method;
    const char *module;
    const char *file; // NULL where there is no line
    uint32_t line;
};

// Zero-initialise it. Its strings last until the process runs on.
struct trace_record {
    uint64_t order;
    uint64_t filtered;     // how many were left out just before it
    uint64_t microseconds; // since 1970
    uint64_t os_id;
    uint64_t duration_ns;
    uint64_t elapsed_ns;
    const char *tier; // NULL if unknown
    bool is_background;
    uint64_t il_size;
    uint64_t native_size;
    uint64_t start;
    const char *method; // the full name
    const char *name;
    struct traced_type type;
    struct traced_types arguments;
    VECTOR(struct call_site) stack; // newest first
    bool is_cut;
    struct error *problem; // why parts are missing, or NULL
    struct arena storage;
};

// These fail only on fatal errors. The first is enough to tell whether a record is wanted.
MUST_CHECK struct error *trace_record_name(struct runtime *runtime, const struct compilation *compilation,
                                           struct trace_record *record);
// All but the order and the times.
MUST_CHECK struct error *trace_record_describe(struct runtime *runtime, const struct compilation *compilation,
                                               struct trace_record *record);

void trace_record_deinit(struct trace_record *record);
