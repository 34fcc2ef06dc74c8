// A process on this machine as a target. It runs freely except between target_stop and target_resume.
#pragma once

#include "target/target.h"

#include <sys/types.h>

struct thread_hold;

// `id` may be any thread of the process; that thread becomes the current one.
MUST_CHECK struct error *live_process_open(pid_t id, struct target **result);

// The same, but the process stays at one stop until the caller destroys `*hold` and clears it, which it must
// not do between target_stop and target_resume.
MUST_CHECK struct error *live_process_open_keeping(pid_t id, struct thread_hold **hold,
                                                   struct target **result);
