#include "contracts/object_header.h"

#include "contracts/reader.h"

static uint32_t bits_under(uint64_t word, uint64_t mask)
{
    return mask ? (uint32_t)((word & mask) >> __builtin_ctzll(mask)) : 0;
}

struct error *object_thin_lock(struct runtime *runtime, uint64_t object, struct thin_lock *lock)
{
    READER(in, runtime);
    uint64_t word =
        read_uint(&in, object - layout_value(&in, Global_SyncBlockValueToObjectOffset), sizeof(uint32_t));
    *lock = (struct thin_lock){0};
    if (!(word & layout_value(&in, Global_SyncBlockIsHashOrSyncBlockIndex))) {
        lock->owner = bits_under(word, layout_value(&in, Global_SyncBlockMaskLockThreadId));
        lock->recursion = bits_under(word, layout_value(&in, Global_SyncBlockMaskLockRecursionLevel));
    }
    return reader_finish(&in);
}
