// Gathers the roots of one thread from words and registers, exactly or by their looks.
#pragma once

#include "analysis/stack_roots.h"
#include "contracts/gc_heap.h"
#include "contracts/thread_records.h"

struct root_sink {
    struct runtime *runtime;
    const struct managed_thread *thread;
    const struct gc_heap *heap;
    struct stack_range bounds;
    stack_root_list *roots;
    struct stack_root owner; // the frame or holder that new roots get
    struct error *failure;   // the first that was stepped over
};

// These fail only on fatal errors. This one consumes `error`.
MUST_CHECK struct error *sink_step_over(struct root_sink *sink, struct error *error);

// Takes the value, place and flags of `root`. A null is left out.
MUST_CHECK struct error *sink_add(struct root_sink *sink, struct stack_root root);

// Objects that are in no particular place.
MUST_CHECK struct error *sink_add_all(struct root_sink *sink, const address_list *objects);

// The same as sink_add for the value at `root.slot`.
MUST_CHECK struct error *sink_add_word(struct root_sink *sink, struct stack_root root);

// Whatever points into the heap. A range that begins on a signal handler's stack ends with that.
MUST_CHECK struct error *sink_guess_words(struct root_sink *sink, uint64_t start, uint64_t end);
MUST_CHECK struct error *sink_guess_registers(struct root_sink *sink, const struct registers *registers);

// The thread's registers as they are now, and its stack up to `end`. It sets the owner.
MUST_CHECK struct error *sink_guess_newer(struct root_sink *sink, uint64_t end);
