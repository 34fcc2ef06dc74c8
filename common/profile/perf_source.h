// Samples threads while they run, through perf events. The process is never stopped.
#pragma once

#include "profile/perf_event.h"
#include "profile/sample_source.h"

MUST_CHECK struct error *perf_source_create(const struct source_plan *plan, const struct event_kind *kind,
                                            struct sample_source *source);
