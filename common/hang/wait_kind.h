// The ways in which a thread can wait.
#pragma once

#include <stdbool.h>

enum wait_kind {
    WAIT_NONE,
    // Those that have an owner:
    WAIT_MONITOR,
    WAIT_LOCK,
    WAIT_READ_LOCK,
    WAIT_UPGRADEABLE_LOCK,
    WAIT_WRITE_LOCK,
    WAIT_JOIN,
    WAIT_CLASS_CONSTRUCTOR,
    WAIT_RUNTIME_LOCK,
    // Those that any thread could end:
    WAIT_MONITOR_WAIT,
    WAIT_SEMAPHORE,
    WAIT_EVENT,
    WAIT_COUNTDOWN,
    WAIT_BARRIER,
    WAIT_COLLECTION,
    WAIT_TASK,
    WAIT_HANDLE,
    WAIT_SLEEP,
    WAIT_NATIVE,
    WAIT_KIND_COUNT,
};

static inline bool wait_has_owner(enum wait_kind kind)
{
    return kind >= WAIT_MONITOR && kind <= WAIT_RUNTIME_LOCK;
}
