// The forms in which a trace of compilations is written.
#pragma once

#include "jit/trace_record.h"

// Each record of JSON Lines says it. A trace of any earlier number must stay readable.
enum { TRACE_FORMAT_VERSION = 1 };

struct trace_format {
    const char *name;
    const char *opening;
    const char *closing;
    void (*append)(struct text *text, const struct trace_record *record);
};

// By the file's extension; JSON Lines for any that has no other meaning.
const struct trace_format *trace_format_for(const char *path);
