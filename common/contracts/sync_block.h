// The SyncBlock contract: where a monitor is kept once the object's header cannot hold it.
#pragma once

#include "contracts/runtime.h"

struct sync_block {
    uint64_t address;
    uint64_t object; // zero if the entry is free
    uint64_t lock;   // the System.Threading.Lock that .NET 11 keeps the rest in, or zero
    uint32_t index;
    uint32_t owner;   // a managed thread's id, or zero
    uint32_t entries; // how often the owner has entered
    uint32_t waiter_count;
};

typedef VECTOR(struct sync_block) sync_block_list;

// By their indexes, from 1. On failure the list keeps those before the fault.
MUST_CHECK struct error *sync_blocks_list(struct runtime *runtime, sync_block_list *blocks);

// For .NET 10, where waiting threads point to their sync blocks. Fails unless the table has this one.
MUST_CHECK struct error *sync_block_at(struct runtime *runtime, uint64_t address, struct sync_block *block);

MUST_CHECK struct error *sync_blocks_check(struct runtime *runtime);
