// One thread's way through ranges of the heap, from object to object. The next address waits for the size of
// the last object's type, so the thread takes turns among several ranges, and the CPU overlaps the waits.
#pragma once

#include "heap/heap_walk.h"
#include "heap/heap_window.h"

enum { MAX_LANES = 4, LANE_BATCH_SIZE = 256, TYPE_CACHE_BITS = 15 };

struct lane {
    const struct heap_range *range; // NULL while it is idle
    uint64_t address;
    uint64_t limit; // the next gap, or the range's end
    size_t next_gap;
    size_t batch_count;
    struct heap_object batch[LANE_BATCH_SIZE];
    struct heap_window window;
};

// Zero-initialise it, and set the first six members.
struct heap_lanes {
    struct runtime *runtime;
    const struct gc_heap *heap;
    const struct heap_visitor *visitor;
    struct walk_report *report; // shared with other threads
    uint64_t mark_bits;
    unsigned walker;
    struct cached_type {
        uint64_t method_table;
        uint32_t base_size;
        uint32_t component_size;
        const struct object_type *type;
        uint64_t count; // these share its line of the CPU's cache, which a visitor's own table would not
        uint64_t bytes;
    } __attribute__((aligned(64))) types[1 << TYPE_CACHE_BITS];
    size_t type_count;
    uint16_t used[1 << TYPE_CACHE_BITS]; // the places of the types
    struct lane lanes[MAX_LANES];
};

void lane_begin(const struct heap_lanes *lanes, struct lane *lane, const struct heap_range *range);

// Goes on until a lane that was busy is idle.
MUST_CHECK struct error *heap_lanes_run(struct heap_lanes *lanes);

// Moves the first lane on a little, by which the visitor gets at most one batch.
MUST_CHECK struct error *heap_lanes_step(struct heap_lanes *lanes);

// Empties the cache of types, and adds their counts to the visitor's totals. The caller holds the target.
MUST_CHECK struct error *heap_lanes_hand_over(struct heap_lanes *lanes);
