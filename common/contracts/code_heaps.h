// The JIT managers and their lists of code heaps: GetCodeHeapInfos of the ExecutionManager contract.
#pragma once

#include "contracts/execution_manager.h"

enum manager_kind { MANAGER_JIT, MANAGER_INTERPRETER, MANAGER_KIND_COUNT };

struct jit_manager {
    uint64_t address; // zero if the runtime has none, or on .NET 10 before the first code heap
    unsigned code_type;
    uint64_t heap_list;
};

enum heap_kind { HEAP_LOADER, HEAP_HOST, HEAP_UNKNOWN };

struct code_heap {
    enum heap_kind kind;
    uint64_t node;
    uint64_t address;
    struct range_section section;
    uint64_t start; // what is reserved
    uint64_t end;
    uint64_t loader_heap;     // HEAP_LOADER
    uint64_t base_address;    // HEAP_HOST
    uint64_t current_address; // HEAP_HOST
};

struct heap_usage {
    uint64_t committed;
    uint64_t used;         // by code, stubs and their headers; a host heap's free blocks do not count
    uint64_t free_blocks;  // HEAP_HOST
    uint64_t largest_free; // HEAP_HOST
};

MUST_CHECK struct error *jit_manager_read(struct runtime *runtime, enum manager_kind kind,
                                          struct jit_manager *manager);

// On failure the list keeps the nodes before the fault.
MUST_CHECK struct error *code_heap_nodes(struct runtime *runtime, const struct jit_manager *manager,
                                         address_list *nodes);

MUST_CHECK struct error *code_heap_read(struct runtime *runtime, uint64_t node, struct code_heap *heap);
MUST_CHECK struct error *code_heap_usage(struct runtime *runtime, const struct code_heap *heap,
                                         struct heap_usage *usage);

// Where the heap's methods start, in order. On failure the list keeps those before the fault.
MUST_CHECK struct error *code_heap_methods(struct runtime *runtime, const struct code_heap *heap,
                                           address_list *starts);

// The address of the heap that a section describes.
MUST_CHECK struct error *code_heap_of_section(struct runtime *runtime, const struct range_section *section,
                                              uint64_t *heap);

MUST_CHECK struct error *code_heaps_check(struct runtime *runtime);
MUST_CHECK struct error *code_heap_usage_check(struct runtime *runtime);
