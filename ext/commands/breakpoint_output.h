// What bpmd and stoponthrow share.
#pragma once

#include "commands/command.h"
#include "tracing/breakpoints.h"

// Each command has these first, in this order.
enum { OPTION_COUNT_ONLY, OPTION_LIST, OPTION_CLEAR };

// Adds the breakpoint, and gives it as the one element of `breakpoints`.
MUST_CHECK struct error *breakpoint_command_add(struct invocation *call, struct breakpoint *wanted);

// Does -list or -clear if either was given, which stoponthrow does for its own breakpoints alone.
MUST_CHECK struct error *breakpoint_command_manage(struct invocation *call, bool only_throws, bool *is_done);
