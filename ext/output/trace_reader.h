// Reads a trace in JSON Lines back.
#pragma once

#include "jit/trace_summary.h"

// `*gap` says why records may be missing, if so. `interrupted` is asked now and then.
MUST_CHECK struct error *trace_read_summary(const char *path, bool (*interrupted)(void *context),
                                            void *context, struct trace_summary *summary, struct error **gap);
