// Reads a trace in JSON Lines back.
#pragma once

#include "jit/trace_summary.h"

// A last line that is cut short is left out, and `*cut` says so. `interrupted` is asked now and then.
MUST_CHECK struct error *trace_read_summary(const char *path, bool (*interrupted)(void *context),
                                            void *context, struct trace_summary *summary, struct error **cut);
