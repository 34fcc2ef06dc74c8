// Every region of the target's memory, with what it is used for.
#pragma once

#include "contracts/gc_heap.h"
#include "target/address_space.h"

enum region_kind {
    REGION_GC_HEAP,
    REGION_GC_BOOKKEEPING,
    REGION_HANDLE_TABLE,
    REGION_LOADER_HEAP,
    REGION_CODE_HEAP,
    REGION_STUBS,
    REGION_MANAGED_IMAGE,
    REGION_NATIVE_IMAGE,
    REGION_THREAD_STACK,
    REGION_MALLOC_ARENA,
    REGION_OTHER,
    REGION_KIND_COUNT,
};

// For the part of the GC's reservation that no generation has.
#define GENERATION_NONE GENERATION_COUNT

struct region_use {
    enum region_kind kind;
    enum generation generation; // of REGION_GC_HEAP
    const char *name;           // a file, or which one of its kind; NULL for none
    uint64_t thread;            // the OS id, for REGION_THREAD_STACK
    uint64_t base;              // of an image
    uint64_t load_bias;         // of a native image, like the next
    const char *build_id;
};

struct byte_counts {
    uint64_t reserved;
    uint64_t committed;
    uint64_t resident;
};

struct region {
    uint64_t start;
    uint64_t end;
    struct region_use use;
    uint64_t view_of; // for the writable view of executable memory, where the code itself is
    struct byte_counts bytes;
};

// Zero-initialise it.
struct memory_map {
    VECTOR(struct region) regions; // in order, and disjoint
    struct byte_counts repeated;   // what the kernel counts twice, and the regions once
    bool has_resident;
    VECTOR(struct error *) gaps;  // why memory may be REGION_OTHER though it has a kind, or sizes are missing
    VECTOR(const char *) notices; // what else the user should hear
    struct arena arena;
};

// Goes on past what cannot be read, and says so in `gaps`. Resident bytes are counted with `wants_sizes`, in
// a process on this machine.
MUST_CHECK struct error *memory_map_read(struct runtime *runtime, bool wants_sizes, struct memory_map *map);
void memory_map_deinit(struct memory_map *map);

// Returns NULL for an address in no region.
const struct region *memory_map_find(const struct memory_map *map, uint64_t address);

// "gc-heap" and so on.
const char *region_kind_name(enum region_kind kind);
