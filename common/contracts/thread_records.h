// What the runtime's own code records on a thread's stack: the references that it protects, and the
// exceptions that it is dispatching.
#pragma once

#include "contracts/thread.h"

struct stack_range {
    uint64_t start;
    uint64_t end;
};

typedef VECTOR(struct stack_range) stack_range_list;

MUST_CHECK struct error *thread_stack_bounds(struct runtime *runtime, const struct managed_thread *thread,
                                             struct stack_range *bounds);

// Words that native code has told the GC of.
struct protected_words {
    struct stack_range range;
    uint64_t record;    // on the stack
    const char *holder; // the record's class
    bool is_interior;
    bool is_pinned;
    bool is_mixed; // a struct, of which only some words are references
};

typedef VECTOR(struct protected_words) protected_words_list;

// On failure the list keeps those before the fault.
MUST_CHECK struct error *thread_protected_words(struct runtime *runtime, const struct managed_thread *thread,
                                                protected_words_list *list);

// Handlers run on top of the stack, so the frames that an exception has left stay on it, dead. Each range
// runs from the SP of the frame that threw to that of the last frame in which a handler was started.
MUST_CHECK struct error *thread_unwound_ranges(struct runtime *runtime, const struct managed_thread *thread,
                                               stack_range_list *ranges);
