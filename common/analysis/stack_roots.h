// What one thread keeps alive: the references in its frames, in its registers and in the runtime's records.
#pragma once

#include "contracts/thread.h"

struct stack_root {
    uint64_t value;            // never null. It need not be in the heap if it is interior or conservative.
    uint64_t slot;             // where it is in memory, or zero
    const char *register_name; // or NULL
    uint64_t ip;               // of its frame, or zero
    uint64_t sp;
    uint64_t method_desc; // of its managed frame, or zero
    const char *holder;   // where that is zero: "PrestubMethodFrame", "native code" and so on
    bool is_interior;     // it can point anywhere into its object
    bool is_pinned;
    bool is_conservative; // it only looks like a reference, and may be stale
};

typedef VECTOR(struct stack_root) stack_root_list;

// A register that a newer frame has saved has both a `register_name` and a `slot`. What a frame's code needs
// kept alive, such as its LoaderAllocator, has neither.
// Adds them, newest frame first. After a failure that is not fatal, some may be missing.
MUST_CHECK struct error *stack_roots_list(struct runtime *runtime, const struct managed_thread *thread,
                                          stack_root_list *roots);
