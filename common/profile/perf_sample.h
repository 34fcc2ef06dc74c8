// What we ask of each perf sample, and how it comes.
#pragma once

#include "profile/perf_event.h"
#include "profile/sample_queue.h"

struct perf_event_attr perf_sample_attributes(const struct event_kind *kind, bool with_kernel);

// Linux 6.0 added PERF_FORMAT_LOST, with which a counter's value is followed by how many of its records were
// lost.
enum { READ_LOST = 1 << 4 };

// `body` follows the record's header. `*count` is its counter's value. Returns false if it is malformed.
bool perf_sample_parse(struct span body, uint64_t read_format, struct sample *sample, uint64_t *count);
