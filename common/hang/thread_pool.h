// The state of the managed thread pool.
#pragma once

#include "contracts/runtime.h"

// All zero if the process has not used the pool.
struct thread_pool {
    bool is_started;
    uint32_t worker_count;
    uint32_t running_count; // of the workers that have work, blocked or not
    uint32_t min_workers;
    uint32_t max_workers;
    uint64_t queued_count; // in the global queues and in those of the workers
};

// It does not walk the heap, nor the queues' items.
MUST_CHECK struct error *thread_pool_read(struct runtime *runtime, struct thread_pool *pool);
