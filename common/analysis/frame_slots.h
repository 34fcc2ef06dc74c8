// Which places of a managed frame hold references, by its method's GC info.
#pragma once

#include "analysis/stack_walk.h"
#include "image/gc_info.h"

struct frame_slots {
    struct gc_liveness liveness;
    bool is_filter;       // it runs while its method's own frame still counts
    address_list keepers; // see collectible_method_keepers
    const char *damage;   // why the keepers may be missing, or NULL
};

// `is_aborted` is for a frame that raised an exception. The result belongs to the runtime.
MUST_CHECK struct error *frame_slots_find(struct runtime *runtime, const struct stack_frame *frame,
                                          bool is_aborted, const struct frame_slots **slots);
