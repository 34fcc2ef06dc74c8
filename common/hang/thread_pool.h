// The state of the managed thread pool.
#pragma once

#include "heap/value.h"

// All zero if the process has not used the pool.
struct thread_pool {
    bool is_started;
    uint32_t worker_count;
    uint32_t running_count; // of the workers that have work, blocked or not
    uint32_t min_workers;
    uint32_t max_workers;
    uint64_t queued_count;  // in the global queues and in those of the workers
    uint32_t goal;          // how many workers the pool now lets run
    uint32_t blocked_count; // of the workers that have told the pool that they wait for a task
    uint32_t cpu_percent;   // as the pool last measured it
};

// It does not walk the heap, nor the queues' items. If only a queue cannot be read, `is_started` and the
// workers' counts are still set.
MUST_CHECK struct error *thread_pool_read(struct runtime *runtime, struct thread_pool *pool);

// A change in the number of workers that the pool wants.
struct pool_adjustment {
    int32_t tick; // in milliseconds; it wraps
    struct value reason;
    uint32_t goal;
    uint32_t sample_count;
    float throughput;
};

typedef VECTOR(struct pool_adjustment) pool_adjustment_list;

// Adds the hill-climbing log, oldest first.
MUST_CHECK struct error *thread_pool_log(struct runtime *runtime, pool_adjustment_list *log);
