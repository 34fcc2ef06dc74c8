// The GC's lists of objects that have a finalizer to run.
#pragma once

#include "contracts/runtime.h"

// An array of references in the target.
struct finalizer_segment {
    uint64_t start;
    uint64_t end;
    uint32_t heap;
    uint32_t generation; // unless is_ready
    bool is_ready;       // its objects were found dead, and are roots until their finalizers have run
    bool is_critical;    // of those that are ready: their finalizers run last
};

typedef VECTOR(struct finalizer_segment) finalizer_segment_list;

// On failure the list keeps all that could be read.
MUST_CHECK struct error *finalizer_queue_list(struct runtime *runtime, finalizer_segment_list *segments);

// Whether GC.SuppressFinalize was called on it. It stays in the queue until it dies.
MUST_CHECK struct error *finalizer_is_suppressed(struct runtime *runtime, uint64_t object,
                                                 bool *is_suppressed);
