#include "contracts/sync_block.h"

#include "contracts/dac_table.h"
#include "contracts/feature_checks.h"
#include "contracts/object_header.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { INDEX_MASK = 0x3ffffff, ENTRY_IS_FREE = 0x1, IS_HELD = 0x1, WAITER_SHIFT = 6 };

static uint64_t entry_address(struct reader *in, uint32_t index)
{
    return read_variable(in, Global_SyncTableEntries) + index * layout_value(in, SizeOf_SyncTableEntry);
}

static void read_monitor(struct reader *in, struct sync_block *block)
{
    if (reader_has(in, SyncBlock_Lock)) {
        uint64_t handle = read_field(in, block->address, SyncBlock_Lock);
        struct thin_lock thin =
            thin_lock_decode(in, handle ? 0 : read_field(in, block->address, SyncBlock_ThinLock));
        block->lock = handle ? read_pointer(in, handle) : 0;
        block->owner = thin.owner;
        block->entries = thin.owner ? thin.recursion + 1 : 0;
        return;
    }
    uint64_t state = read_field(in, block->address, SyncBlock_MonitorState);
    block->waiter_count = (uint32_t)(state >> WAITER_SHIFT);
    block->owner = state & IS_HELD ? (uint32_t)read_field(in, block->address, SyncBlock_OwnerId) : 0;
    block->entries = block->owner ? (uint32_t)read_field(in, block->address, SyncBlock_Recursion) : 0;
}

static struct error *read_block(struct runtime *runtime, uint32_t index, struct sync_block *block)
{
    READER(in, runtime);
    uint64_t entry = entry_address(&in, index);
    uint64_t object = read_field(&in, entry, SyncTableEntry_Object);
    *block = (struct sync_block){.index = index};
    if (object & ENTRY_IS_FREE)
        return reader_finish(&in);
    block->object = object;
    block->address = read_field(&in, entry, SyncTableEntry_SyncBlock);
    if (block->address && reader_has(&in, SyncBlock_Index) &&
        (read_field(&in, block->address, SyncBlock_Index) & INDEX_MASK) != index && !in.error)
        return error_new(ERROR_BAD_DATA, "sync block %u has another index", index);
    if (block->address)
        read_monitor(&in, block);
    return reader_finish(&in);
}

static struct error *read_limit(struct runtime *runtime, uint32_t *limit)
{
    READER(in, runtime);
    uint64_t variable = 0;
    if (reader_has(&in, Global_SyncBlockCache)) {
        variable = layout_value(&in, Global_SyncBlockCache);
    } else {
        uint64_t slot = 0;
        TRY(dac_table_find(runtime, Global_SyncTableEntries, &slot));
        variable = read_element(&in, slot, layout_value(&in, Global_DacSlotsToSyncBlockCache));
    }
    *limit = (uint32_t)read_field(&in, read_pointer(&in, variable), SyncBlockCache_FreeSyncTableIndex);
    TRY(reader_finish(&in));
    return *limit && *limit <= INDEX_MASK
               ? NULL
               : error_new(ERROR_BAD_DATA, "the table of sync blocks claims %u entries", *limit);
}

struct error *sync_blocks_check(struct runtime *runtime)
{
    uint32_t limit;
    return read_limit(runtime, &limit);
}

struct error *sync_blocks_list(struct runtime *runtime, sync_block_list *blocks)
{
    TRY(feature_require(runtime, FEATURE_SYNC_BLOCKS));
    uint32_t limit = 0;
    TRY(read_limit(runtime, &limit));
    for (uint32_t index = 1; index < limit; index++) {
        struct sync_block block;
        TRY(error_context(read_block(runtime, index, &block), "the table of sync blocks is cut short"));
        TRY(vector_push(blocks, block));
    }
    return NULL;
}

struct error *sync_block_at(struct runtime *runtime, uint64_t address, struct sync_block *block)
{
    TRY(feature_require(runtime, FEATURE_SYNC_BLOCKS));
    READER(in, runtime);
    uint32_t index = read_field(&in, address, SyncBlock_Index) & INDEX_MASK;
    TRY(reader_finish(&in));
    TRY(read_block(runtime, index, block));
    return block->address == address ? NULL
                                     : error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is no sync block", address);
}
