// A running process as one sample saw it: that thread's registers and stack are the sample's, and all else is
// read as it is now.
#pragma once

#include "profile/sample_queue.h"
#include "target/address_space.h"
#include "target/target.h"

#include <sys/types.h>

struct sampled_process {
    pid_t process;
    pid_t reader;                // a living thread
    const struct sample *sample; // NULL between samples
    uint64_t stops;
    struct address_space *space;
    bool has_replaced_library; // one has taken another's addresses; its reader clears this
};

// `process` must outlive the target.
MUST_CHECK struct error *sample_target_create(struct sampled_process *process, struct target **target);

// Brings `space` up to date. A process that has ended keeps its last mappings.
MUST_CHECK struct error *sampled_process_remap(struct sampled_process *process);
