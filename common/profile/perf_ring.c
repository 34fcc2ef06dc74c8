#include "profile/perf_ring.h"

#include "base/cleanup.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { SMALLEST_SIZE = 2 * MAX_PERF_RECORD_SIZE };

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int perf_ring_open(int cpu, size_t size, struct perf_ring *ring)
{
    // The owner counts nothing and is ours, so it outlives every thread of the process.
    struct perf_event_attr owner = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .watermark = 1,
                                    .wakeup_watermark = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
    *ring = (struct perf_ring){cpu, perf_event_open(&owner, getpid(), cpu)};
    for (ring->size = size; ring->descriptor >= 0 && ring->size >= SMALLEST_SIZE; ring->size /= 2) {
        void *memory =
            mmap(NULL, page_size() + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
        if (memory != MAP_FAILED) {
            ring->control = memory;
            return 0;
        }
    }
    int number = errno;
    close_descriptor(&ring->descriptor);
    return number;
}

void perf_ring_close(struct perf_ring *ring)
{
    munmap(ring->control, page_size() + ring->size);
    close(ring->descriptor);
}

const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring,
                                               uint64_t room[MAX_PERF_RECORD_SIZE / 8])
{
    if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) == ring->control->data_tail)
        return NULL;
    const uint8_t *records = (const uint8_t *)ring->control + page_size();
    size_t offset = ring->control->data_tail % ring->size;
    const struct perf_event_header *record = (const void *)(records + offset);
    size_t first = ring->size - offset;
    if (record->size <= first)
        return record;
    memcpy(room, record, first);
    memcpy((uint8_t *)room + first, records, record->size - first);
    return (const void *)room;
}

void perf_ring_drop(struct perf_ring *ring, const struct perf_event_header *record)
{
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + record->size, __ATOMIC_RELEASE);
}
