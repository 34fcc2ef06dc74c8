// The ExecutionManager contract: what the runtime has at an address of code.
#pragma once

#include "contracts/range_map.h"

enum block_kind {
    BLOCK_OUTSIDE, // in no range that the runtime has registered
    BLOCK_GAP,     // in such a range, but in no code: padding, headers, data, free space
    BLOCK_METHOD,
    BLOCK_UNPREPARED, // ReadyToRun code of a method that the runtime has not used
    BLOCK_CALL_THUNK, // a ReadyToRun image's thunk to a method that is bound on first use
    BLOCK_HEAP_STUBS, // stubs in a code heap
    BLOCK_RANGE_STUBS,
};

struct code_block {
    enum block_kind kind;
    struct range_section section;
    uint64_t start;
    uint64_t stub_code; // the runtime's number for the kind of BLOCK_HEAP_STUBS

    // For BLOCK_METHOD:
    uint64_t method_desc;
    uint64_t header; // its RealCodeHeader; zero for ReadyToRun code
    uint64_t gc_info;
    uint32_t size; // without the cold part
    uint64_t cold_start;
    uint32_t cold_size;
    uint32_t offset;        // counted as if the cold part followed the rest
    uint64_t funclet_start; // of the handler or filter that holds the address, or zero
};

// A piece of a body that has unwind info of its own: the main part, a funclet, or a cold part.
struct code_function {
    uint64_t start;
    uint64_t end;
    uint64_t unwind_info;
    uint32_t index; // in the table of its body or image
};

typedef VECTOR(struct code_function) code_function_list;

MUST_CHECK struct error *code_block_find(struct runtime *runtime, uint64_t address, struct code_block *block);

// The block at a start that the section's nibble map gave.
MUST_CHECK struct error *code_block_at(struct runtime *runtime, const struct range_section *section,
                                       uint64_t start, struct code_block *block);

// The length of code that the GC info at `address` describes.
MUST_CHECK struct error *code_length_from_gc_info(struct runtime *runtime, uint64_t address,
                                                  uint32_t *length);

MUST_CHECK struct error *execution_manager_check(struct runtime *runtime);
