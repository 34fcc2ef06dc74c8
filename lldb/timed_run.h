// Lets the process run for a while from inside a command: `run_for` of ext/host.h.
#pragma once

#include "lldb_host.h"

extern "C" {
#include "host.h"
}

error *timed_run(LldbHost &host, uint64_t microseconds, run_ending *ending);
