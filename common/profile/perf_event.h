// The kernel's counters that can be sampled on.
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct event_kind {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t per_second; // what a busy thread typically counts, which turns a rate into a period
    bool is_time;
};

// Fails with ERROR_USAGE, naming those that there are.
MUST_CHECK struct error *event_kind_find(const char *name, const struct event_kind **kind);

// Returns a descriptor, or -1 and sets errno.
int perf_event_open(struct perf_event_attr *attributes, pid_t thread, int cpu);

// Explains that errno. The code is ERROR_PERMISSION where perf events as such are denied.
NEVER_NULL MUST_CHECK struct error *perf_event_error(const struct event_kind *kind, int number);
