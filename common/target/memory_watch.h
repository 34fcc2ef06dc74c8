// Tells whether some ranges of the target's memory have changed since an earlier stop.
#pragma once

#include "target/target.h"

// Zero-initialise it.
struct memory_watch {
    VECTOR(struct watched_range {
        uint64_t start;
        uint64_t end;
    })
    ranges;
    bool failed; // to get memory; memory_watch_seal reports it
    uint64_t digest;
};

void memory_watch_add(struct memory_watch *watch, uint64_t address, uint64_t size);

// Notes what the ranges hold now. Memory that cannot be read counts as contents of its own.
MUST_CHECK struct error *memory_watch_seal(struct memory_watch *watch, struct target *target);

MUST_CHECK struct error *memory_watch_changed(const struct memory_watch *watch, struct target *target,
                                              bool *changed);

void memory_watch_deinit(struct memory_watch *watch);
