// A process on this machine as a target. It runs freely except between target_stop and target_resume.
#pragma once

#include "target/target.h"

#include <sys/types.h>

// `id` may be any thread of the process; that thread becomes the current one.
MUST_CHECK struct error *live_process_open(pid_t id, struct target **result);

// While `*keeps_hold` is true, target_resume leaves the process stopped, and the next target_stop finds it at
// the same stop. The flag must outlive the target, whose end always lets the process go.
MUST_CHECK struct error *live_process_open_keeping(pid_t id, const bool *keeps_hold, struct target **result);
