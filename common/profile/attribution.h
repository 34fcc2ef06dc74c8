// Unwinds samples, and counts them in a profile.
#pragma once

#include "contracts/kept_runtime.h"
#include "profile/frame_function.h"
#include "profile/kernel_symbols.h"
#include "profile/sample_queue.h"

struct sample_quality {
    uint64_t cut;     // samples whose stack does not reach the start of its thread
    uint64_t unnamed; // samples with a managed frame that has no name
};

struct attribution {
    struct target *target;
    const struct file_settings *search;
    struct function_namer namer;
    struct sample_quality quality;
    bool remembers_threads; // for samples that are repeats
    struct kept_runtime kept;
    struct kernel_symbols kernel;
    struct map last_places;
};

// It borrows all these. Fails unless the target has a runtime whose stacks can be walked.
MUST_CHECK struct error *attribution_init(struct attribution *attribution, struct target *target,
                                          const struct file_settings *search, struct profile *profile,
                                          struct address_space *space);

// The target must give the sample's registers and stack for its thread. Fails only on a fatal error.
MUST_CHECK struct error *attribution_add(struct attribution *attribution, const struct sample *sample);

// For when a library has been replaced.
void attribution_forget_code(struct attribution *attribution);

void attribution_deinit(struct attribution *attribution);
