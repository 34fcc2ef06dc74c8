// The breakpoints of stoponthrow, which share one hook.
#pragma once

#include "tracing/breakpoints.h"

// As breakpoint_search_modules.
MUST_CHECK struct error *throw_search_modules(struct session *session, struct runtime *runtime,
                                              struct breakpoint *breakpoint, const address_list *fresh);
