// The kernel's buffer for the perf events of one CPU.
#pragma once

#include "base/cursor.h"
#include "profile/perf_event.h"

// A record's size has 16 bits.
enum { MAX_PERF_RECORD_SIZE = 1 << 16 };

struct perf_ring {
    int cpu;
    int descriptor; // readable when there are records; other events send theirs to it
    struct perf_event_mmap_page *control;
    size_t size; // of the records' part
};

// Takes the largest size up to `size` that the limit on locked memory allows. Returns an errno.
int perf_ring_open(int cpu, size_t size, struct perf_ring *ring);
void perf_ring_close(struct perf_ring *ring);

// Gives the oldest record, which stays there until perf_ring_drop. `room` is used if it wraps round.
const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring,
                                               uint64_t room[MAX_PERF_RECORD_SIZE / 8]);
void perf_ring_drop(struct perf_ring *ring, const struct perf_event_header *record);
