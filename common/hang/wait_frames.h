// What the newest frames of a stack say of its thread's wait: the framework's methods tell the kind, and
// their references the object.
#pragma once

#include "analysis/stack_walk.h"
#include "hang/wait_kind.h"

struct framed_wait {
    enum wait_kind kind; // WAIT_NONE if no method of the framework's waits
    uint64_t object;     // or zero. For a join on .NET 11 it is the handle of the thread's event.
};

MUST_CHECK struct error *framed_wait_find(struct runtime *runtime, const struct managed_thread *thread,
                                          const struct stack *stack, struct framed_wait *wait);

// The newest frame outside the System assemblies, or NULL. A work item can be inlined into the pool's own
// code.
MUST_CHECK struct error *call_site_find(struct runtime *runtime, const struct stack *stack,
                                        const struct stack_frame **site, bool *runs_work_item);
