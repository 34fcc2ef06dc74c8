// A runtime for stops that come by the thousand. It keeps from one to the next what cannot change: the
// descriptor, metadata, names and unwind rules of all that is never unloaded.
#pragma once

#include "contracts/runtime.h"

// Zero-initialise it.
struct kept_runtime {
    struct runtime *runtime;
    uint64_t last_check;
    uint64_t passed_features; // a bit for each
    unsigned wear;            // its arenas only grow, so it is replaced now and then
};

// For a stopped target, which must be the same each time. The result is valid until kept_runtime_leave.
MUST_CHECK struct error *kept_runtime_enter(struct kept_runtime *kept, struct target *target,
                                            const struct file_settings *search, struct runtime **runtime);

// Before the process runs on.
void kept_runtime_leave(struct kept_runtime *kept);

void kept_runtime_deinit(struct kept_runtime *kept);
