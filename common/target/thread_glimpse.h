// Stops one thread for a moment, as thread_hold.h does with all. Use a thread of your own: its exit frees
// those that never stopped.
#pragma once

#include "base/vector.h"
#include "target/registers.h"

#include <sys/types.h>

// Zero-initialise it.
struct glimpser {
    pid_t held;
    int signal;         // that it was about to take
    VECTOR(pid_t) late; // asked to stop, and not waited for any longer
};

// Leaves the registers unknown if the thread is gone or does not stop in time.
MUST_CHECK struct error *glimpse_begin(struct glimpser *glimpser, pid_t thread, struct registers *registers);
void glimpse_end(struct glimpser *glimpser);

// Lets go of the late ones that have stopped by now. Call it often.
void glimpser_release_late(struct glimpser *glimpser);

void glimpser_deinit(struct glimpser *glimpser);
