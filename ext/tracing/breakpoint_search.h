// Finds what a breakpoint stands for in a process, and covers it.
#pragma once

#include "jit/compilation.h"
#include "tracing/breakpoints.h"

// `fresh` are those of the set's modules that it has not been looked for in. Unless they `have_run`, they
// have no compiled code yet. Fails with ERROR_NOT_FOUND if it has matched nothing, though it should have
// there. Any other failure means that it can miss hits. Whatever else can be covered is.
MUST_CHECK struct error *breakpoint_search_modules(struct session *session, struct runtime *runtime,
                                                   struct breakpoint *breakpoint, const address_list *fresh,
                                                   bool have_run);

MUST_CHECK struct error *breakpoint_search_compilation(struct session *session, struct runtime *runtime,
                                                       struct breakpoint *breakpoint,
                                                       const struct compilation *compilation);

// Takes its hooks out of the code that goes with modules which the set no longer has.
void breakpoint_drop_unloaded(struct session *session, struct breakpoint *breakpoint);

static inline bool sorted_list_has(const address_list *list, uint64_t address)
{
    const uint64_t *found = vector_floor(list, address);
    return found && *found == address;
}
