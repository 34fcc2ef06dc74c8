// The Frames of the StackWalk contract: records on a thread's stack of where managed code was left.
// They lead back into it without any knowledge of the native code between.
#pragma once

#include "contracts/thread.h"

// Why managed code was left, where that matters to its roots.
enum transition_cause {
    CAUSE_OTHER,
    CAUSE_NATIVE_CALL,
    CAUSE_EXCEPTION,
    CAUSE_HIJACK,      // a call has returned, and its result is in the registers
    CAUSE_CALL,        // a stub holds the arguments of a call that it has yet to pass on
    CAUSE_HELPER_CALL, // the same for one of the runtime's helpers
};

struct transition {
    uint64_t address;
    const char *name; // the runtime's class: "InlinedCallFrame"
    struct registers registers;
    bool is_interrupted; // the code was stopped at its pc, and did not make a call
    enum transition_cause cause;
    uint64_t callee; // what may be the MethodDesc of the method being called; not checked
};

typedef VECTOR(struct transition) transition_list;

// Takes off arm64's code of pointer authentication, if there is one.
MUST_CHECK struct error *return_address_strip(struct runtime *runtime, uint64_t *address);

// Newest first, and only those that hold registers. On failure the list keeps those before the fault.
MUST_CHECK struct error *transitions_list(struct runtime *runtime, const struct managed_thread *thread,
                                          transition_list *transitions);

// The addresses of the thread's Frames of one kind, which need not hold registers.
MUST_CHECK struct error *thread_frames_of_kind(struct runtime *runtime, const struct managed_thread *thread,
                                               enum layout_entry identifier, address_list *frames);

// To stop a thread, the GC can put an address of its own in place of a return address.
struct hijack {
    uint64_t slot;     // on the stack; zero if the thread is not hijacked
    uint64_t original; // where the runtime keeps the real address
};

MUST_CHECK struct error *thread_hijack(struct runtime *runtime, const struct managed_thread *thread,
                                       struct hijack *hijack);
