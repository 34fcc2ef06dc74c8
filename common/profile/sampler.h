// Profiles a running local process, on two threads of its own: one takes samples, and one unwinds them.
#pragma once

#include "profile/attribution.h"
#include "profile/perf_event.h"
#include "profile/period.h"

enum sampling_method { SAMPLE_BY_EVENT, SAMPLE_ALL_THREADS, SAMPLE_RUNNING_THREADS };

struct sampling_plan {
    pid_t process;
    enum sampling_method method;
    const struct event_kind *event;
    struct period period;
    size_t buffer_size;
    const struct file_settings *search;
};

struct sampling_result {
    struct profile profile; // the caller releases it
    struct sample_quality quality;
    bool sees_kernel;
    uint64_t cpu_ns;       // that the process used meanwhile, where the samples could see it
    struct error *failure; // what ended it early, or NULL; ERROR_NO_TARGET if the process did
};

struct sampler;

// It begins paused. Fails with ERROR_PERMISSION also where only perf events are denied.
MUST_CHECK struct error *sampler_create(const struct sampling_plan *plan, struct sampler **result);

// Returns once it has taken effect, or false if a thread of the process is slow to stop and be let go.
bool sampler_set_paused(struct sampler *sampler, bool is_paused);

bool sampler_has_ended(struct sampler *sampler);

// Unwinds what is left, and destroys the sampler.
void sampler_finish(struct sampler *sampler, struct sampling_result *result);
