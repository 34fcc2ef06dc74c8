// Writes the ExecutionManager contract's structures into the fake runtime, as the runtime would.
#pragma once

#include "support/fake_runtime.h"

enum { RANGE_COLLECTIBLE = 0x1, RANGE_CODE_HEAP = 0x2, RANGE_STUB_LIST = 0x4, RANGE_INTERPRETER = 0x8 };
enum { HEAP_TYPE_LOADER = 0, HEAP_TYPE_HOST = 1 };
enum { FAKE_HEAP_SIZE = 0x10000, FAKE_HEAP_COMMITTED = 0xc000, FAKE_HEAP_ALLOCATED = 0x9000 };

// Registers a RangeSection in the range map, and gives its address.
uint64_t fake_section_add(uint64_t start, uint64_t end, unsigned flags);

// The first fragment on the list of the chunk that holds `address`.
uint64_t fake_first_fragment(uint64_t address);

// Records a block, at `offset` from the map's base, in the nibble map whose units are at `units`.
void fake_nibbles_add(uint64_t units, uint64_t offset, uint64_t size);

// The start of an x64 GC info: its flags and the length of the code. Gives the number of bytes.
size_t encode_gc_info(uint8_t into[8], uint32_t length, bool is_fat);

struct fake_heap {
    uint64_t address;
    uint64_t node;
    uint64_t start;
    uint64_t units;
    bool is_interpreted;
};

// Puts a heap at the head of the manager's list. `flags` are added to its section's.
struct fake_heap fake_heap_add(uint64_t manager, uint8_t type, unsigned flags);

// These give the start of the new block.
uint64_t fake_body_add(const struct fake_heap *heap, uint64_t offset, uint32_t size, uint64_t method_desc);
uint64_t fake_stub_block_add(const struct fake_heap *heap, uint64_t offset, uint32_t size, unsigned code);

// A body with code and unwind info: push rbp; call; pop rbp; ret. Its call returns to FAKE_RETURN_OFFSET.
enum { FAKE_FUNCTION_SIZE = 8, FAKE_RETURN_OFFSET = 6 };
uint64_t fake_function_add(const struct fake_heap *heap, uint64_t offset, uint64_t method_desc);
