// Which signals are the runtime's own business, so that a debugger should pass them on without stopping.
#pragma once

#include "contracts/runtime.h"

// The runtime stops its threads with the first real-time signal, and ignores SIGPIPE.
bool signal_is_always_routine(int number);

// Also a fault that the runtime will turn into an exception which the program can catch.
MUST_CHECK struct error *signal_is_routine(struct runtime *runtime, const struct stop_signal *signal,
                                           bool *is_routine);
