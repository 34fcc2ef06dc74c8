// The statistics of dumpheap -strings and -duplicates.
#pragma once

#include "commands/heap_output.h"
#include "heap/string_census.h"

struct string_report {
    const struct heap_view *view;
    struct string_census census;
};

MUST_CHECK struct error *string_report_add(void *report, const struct heap_object *string);

// `strings`, `count`, `bytes` and `wasted`.
MUST_CHECK struct error *string_report_put(struct string_report *report, bool only_duplicates);

void string_report_deinit(struct string_report *report);
