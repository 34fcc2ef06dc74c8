// A way to take samples of a running process. All its operations but `destroy` run on one thread.
#pragma once

#include "profile/period.h"
#include "profile/sample_queue.h"

#include <sys/types.h>

struct source_plan {
    pid_t process;
    struct period period;
    struct sample_queue *queue;
};

struct sample_source {
    void *context;
    // Takes samples until about that time. Fails with ERROR_NO_TARGET once the process has ended.
    struct error *(*sample_until)(void *context, uint64_t time);
    // It begins paused.
    struct error *(*set_paused)(void *context, bool is_paused);
    void (*destroy)(void *context);
    bool sees_kernel;
    // Optional. During a pause: lets go of what it can, and says whether any thread is still its to let go.
    bool (*holds_threads)(void *context);
};
