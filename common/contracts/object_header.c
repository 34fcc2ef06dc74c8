#include "contracts/object_header.h"

static uint32_t bits_under(uint64_t word, uint64_t mask)
{
    return mask ? (uint32_t)((word & mask) >> __builtin_ctzll(mask)) : 0;
}

struct thin_lock thin_lock_decode(struct reader *in, uint64_t word)
{
    return (struct thin_lock){bits_under(word, layout_value(in, Global_SyncBlockMaskLockThreadId)),
                              bits_under(word, layout_value(in, Global_SyncBlockMaskLockRecursionLevel))};
}

struct error *object_thin_lock(struct runtime *runtime, uint64_t object, struct thin_lock *lock)
{
    READER(in, runtime);
    uint64_t word =
        read_uint(&in, object - layout_value(&in, Global_SyncBlockValueToObjectOffset), sizeof(uint32_t));
    *lock =
        thin_lock_decode(&in, word & layout_value(&in, Global_SyncBlockIsHashOrSyncBlockIndex) ? 0 : word);
    return reader_finish(&in);
}
