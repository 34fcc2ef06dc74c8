// The names of the running kernel's functions.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

// Zero-initialise it.
struct kernel_symbols {
    bool is_read;
    VECTOR(struct kernel_symbol {
        uint64_t start;
        const char *name;
    }) all;
    struct arena names;
};

// Gives NULL where the kernel hides its addresses.
MUST_CHECK struct error *kernel_symbol_find(struct kernel_symbols *symbols, uint64_t address,
                                            const char **name);

void kernel_symbols_deinit(struct kernel_symbols *symbols);
