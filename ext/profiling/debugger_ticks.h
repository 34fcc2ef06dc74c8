// Samples all threads of a debugger's process. The debugger alone can stop them, so it does that at each
// tick.
#pragma once

#include "profile/sampler.h"
#include "session.h"

MUST_CHECK struct error *debugger_ticks_run(struct session *session, const struct sampling_plan *plan,
                                            uint64_t nanoseconds, struct sampling_result *result,
                                            enum run_ending *ending);
