// Which signals are the runtime's own business, so that a debugger should pass them on without stopping.
#pragma once

#include "contracts/runtime.h"

// A first test, which needs no runtime. That stops its threads with a real-time signal, and ignores SIGPIPE.
bool signal_may_be_routine(const struct stop_signal *signal);

// Also a fault that the runtime will turn into an exception which the program can catch.
MUST_CHECK struct error *signal_is_routine(struct runtime *runtime, const struct stop_signal *signal,
                                           bool *is_routine);
