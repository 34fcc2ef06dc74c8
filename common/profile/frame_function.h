// Which function of a profile a frame is in.
#pragma once

#include "analysis/frame_code.h"
#include "profile/profile.h"
#include "target/address_space.h"

struct function_namer {
    struct profile *profile;
    struct address_space *space; // remembers what code was where
    bool has_seen_reuse;
    struct arena storage;
};

// `time` is the sample's. `*is_named` becomes false for managed code whose name cannot be read.
MUST_CHECK struct error *frame_function(struct function_namer *namer, struct runtime *runtime,
                                        const struct frame_code *code, uint64_t time, uint32_t *function,
                                        bool *is_named);

// Notes the dynamic and collectible code that there is before the first sample, which is then certain.
MUST_CHECK struct error *function_namer_survey(struct function_namer *namer, struct runtime *runtime);
