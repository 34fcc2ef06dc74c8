// One run of the profiler, in whichever way the front end and the machine allow.
#pragma once

#include "profile/sampler.h"
#include "session.h"

struct profile_request {
    struct sampling_plan plan;
    uint64_t nanoseconds;
    bool may_fall_back; // from perf events to ptrace
    bool begins_paused;
};

// Zero-initialise it.
struct profile_outcome {
    struct sampling_result result;
    enum run_ending ending;
    enum sampling_method method;
    struct error *fallback_reason; // why that is not the one that was asked for, or NULL
};

MUST_CHECK struct error *profile_run(struct session *session, const struct profile_request *request,
                                     struct profile_outcome *outcome);

void profile_outcome_deinit(struct profile_outcome *outcome);
