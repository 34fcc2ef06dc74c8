// The GC contract: the ranges of memory that hold objects.
#pragma once

#include "contracts/gc_mode.h"

enum generation {
    GENERATION_0,
    GENERATION_1,
    GENERATION_2,
    GENERATION_LARGE,
    GENERATION_PINNED,
    GENERATION_FROZEN,
    GENERATION_COUNT
};

// A region, or the part of a segment that is of one generation.
struct heap_range {
    uint64_t start; // its first object
    uint64_t end;
    uint64_t committed_start; // the parts of one segment share its committed bytes out among them
    uint64_t committed_end;
    uint64_t region;
    uint32_t heap;
    enum generation generation;
};

// What a thread has been given to allocate from, and has not used yet.
struct heap_gap {
    uint64_t start;
    uint64_t end;
};

struct gc_heap {
    struct gc_mode mode;
    bool has_regions;
    bool is_collecting;               // a GC is changing it, so nothing below can be relied on
    VECTOR(struct heap_range) ranges; // in order, and disjoint
    VECTOR(struct heap_gap) gaps;     // in order
    const char *damage;               // why ranges or gaps are missing, or NULL
};

// The result belongs to the runtime.
MUST_CHECK struct error *gc_heap_read(struct runtime *runtime, const struct gc_heap **heap);

// Returns NULL for an address in none.
const struct heap_range *gc_heap_range_of(const struct gc_heap *heap, uint64_t address);

// The address of the CFinalize of one of the heaps.
MUST_CHECK struct error *gc_heap_finalize_queue(struct runtime *runtime, uint32_t index, uint64_t *queue);

MUST_CHECK struct error *gc_heap_check(struct runtime *runtime);
