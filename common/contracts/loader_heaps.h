// The heaps in which the Loader contract keeps types, methods and stubs.
#pragma once

#include "contracts/runtime.h"

struct heap_block {
    uint64_t start;
    uint64_t end; // of what is reserved
};

typedef VECTOR(struct heap_block) heap_block_list;

// The global one, and one for each collectible context. On failure the list keeps those before the fault.
MUST_CHECK struct error *loader_allocators_list(struct runtime *runtime, address_list *allocators);

// `heap` is a field of a LoaderAllocator. Adds the newest block first.
MUST_CHECK struct error *loader_heap_blocks(struct runtime *runtime, uint64_t allocator,
                                            enum layout_entry heap, heap_block_list *blocks);
