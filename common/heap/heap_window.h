// One thread's view of a stretch of the heap: borrowed from a dump, or copied in blocks from a process.
#pragma once

#include "target/target.h"

enum { WINDOW_COPY_SIZE = 1 << 18 };

// Zero-initialise it.
struct heap_window {
    uint64_t start;
    struct span bytes;
    uint8_t copy[WINDOW_COPY_SIZE];
};

static inline bool heap_window_holds(const struct heap_window *window, uint64_t address, size_t size)
{
    return address >= window->start && address - window->start + size <= window->bytes.size;
}

static inline const uint8_t *heap_window_at(const struct heap_window *window, uint64_t address)
{
    return window->bytes.data + (address - window->start);
}

// Begins it at `address`, with at least `least` bytes and otherwise none beyond `end`. It is empty if the
// memory is missing. This takes the target's lock, and is when a walk sees an interrupt.
MUST_CHECK struct error *heap_window_move(struct heap_window *window, struct target *target, uint64_t address,
                                          size_t least, uint64_t end);
