// A compilation, as its thread shows it at the one instruction where the runtime counts it. The code is in
// its final place by then, and nobody can call it yet.
#pragma once

#include "contracts/code_versions.h"
#include "contracts/execution_manager.h"
#include "contracts/thread.h"
#include "image/x64_jit_tally.h"

struct compilation {
    struct managed_thread thread;
    struct code_block body;
    struct method_desc method;
    uint64_t version; // as a code version's `node`
    enum tier tier;
    uint32_t il_size;
    uint64_t nanoseconds; // by the runtime's own clock
    uint64_t total_ticks; // of all so far, if the body's address can be used again; else zero
};

// Works as soon as the runtime's image is loaded.
MUST_CHECK struct error *compilation_hook_find(struct target *target, const struct runtime_image *image,
                                               struct jit_tally *hook);

// For a thread that stands at `hook->stop`.
MUST_CHECK struct error *compilation_read(struct runtime *runtime, const struct jit_tally *hook,
                                          uint64_t os_id, struct compilation *compilation);
