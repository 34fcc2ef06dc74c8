// A process on this machine as a target. It runs freely except between target_stop and target_resume.
#pragma once

#include "target/target.h"

#include <sys/types.h>

// `id` may be any thread of the process; that thread becomes the current one.
MUST_CHECK struct error *live_process_open(pid_t id, struct target **result);
