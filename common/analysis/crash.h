// Which thread ended the process, and why.
#pragma once

#include "analysis/stack_walk.h"

enum crash_kind {
    CRASH_NONE,
    CRASH_UNHANDLED_EXCEPTION,
    CRASH_OUT_OF_MEMORY,
    CRASH_STACK_OVERFLOW,
    CRASH_FAIL_FAST,
    CRASH_RUNTIME_ERROR,    // the runtime gave up by itself
    CRASH_ACCESS_VIOLATION, // in managed code
    CRASH_NATIVE_FAULT,
    CRASH_ABORT,
    CRASH_SIGNAL, // another, or one that was sent
    CRASH_KIND_COUNT,
};

// Zero-initialise it.
struct crash {
    enum crash_kind kind;
    struct stop_signal signal;
    uint64_t os_id;
    bool is_managed;
    struct managed_thread thread;
    uint64_t exception; // zero unless it is the cause
    uint64_t message;   // the string that FailFast was given, or zero
    struct stack stack; // from the frame that failed; native frames only before the first managed one
};

// On failure the result still holds what is certain.
MUST_CHECK struct error *crash_find(struct runtime *runtime, struct crash *crash);

// Whether the thread merely took a signal, as from a watchdog, and did not raise it. False if that is
// unknown.
MUST_CHECK struct error *crash_came_from_outside(const struct crash *crash, bool *result);

void crash_deinit(struct crash *crash);
