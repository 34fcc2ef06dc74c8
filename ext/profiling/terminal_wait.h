// The CLI's part while the sampler works: it shows progress, and takes the signals that pause and resume.
#pragma once

#include "profile/sampler.h"
#include "session.h"

// Pauses do not count towards the time.
enum run_ending terminal_wait(struct session *session, struct sampler *sampler, uint64_t nanoseconds,
                              bool begins_paused);
