// Samples every thread at each tick, whether it runs or waits. One thread at a time is stopped with ptrace,
// and only if it has moved.
#pragma once

#include "profile/sample_source.h"

// With `only_running`, threads that sleep are left out, which comes close to sampling CPU time.
MUST_CHECK struct error *wall_source_create(const struct source_plan *plan, bool only_running,
                                            struct sample_source *source);
