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

// Leaves the registers unknown if the thread is gone, or is late: one that waits for a CPU stops only once it
// has one, and runs none of its own code before.
MUST_CHECK struct error *glimpse_begin(struct glimpser *glimpser, pid_t thread, struct registers *registers);
bool glimpse_is_late(const struct glimpser *glimpser, pid_t thread);

// Begins with a late thread that has stopped by now, or leaves `held` zero. Call it often while any is late.
MUST_CHECK struct error *glimpse_begin_late(struct glimpser *glimpser, struct registers *registers);

void glimpse_end(struct glimpser *glimpser);

void glimpser_deinit(struct glimpser *glimpser);
