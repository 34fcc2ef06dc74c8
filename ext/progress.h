// The line on standard error that tells how far long work has got. It is only shown on a terminal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zero-initialise it for each command.
struct progress {
    uint64_t next_time; // in milliseconds; zero before the first report
    bool is_shown;
    bool is_off;
};

// A target's progress_sink, whose context is a struct progress. When all is done the line is removed.
void progress_report(void *context, const char *activity, uint64_t done, uint64_t total);

void progress_end(struct progress *progress);
