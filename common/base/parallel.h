// Shares work among the CPUs.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_WORKERS = 16 };

// At least one, and no more than `wanted` or the CPUs that we may use.
unsigned parallel_worker_count(uint64_t wanted);

// Runs `work` on this thread and up to `count - 1` others, and waits for all. Their contexts are `stride`
// bytes apart. A thread may fail to start, so each must go on until no work is left.
void parallel_run(void *(*work)(void *context), void *contexts, size_t stride, unsigned count);
