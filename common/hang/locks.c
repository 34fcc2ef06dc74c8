#include "hang/locks.h"

#include "base/chain.h"
#include "heap/value.h"

#include <inttypes.h>

enum { IS_HELD = 0x1, WAITER_SHIFT = 7 };

const struct managed_thread *lock_owner_find(const managed_thread_list *threads, struct lock_owner owner)
{
    vector_foreach (thread, threads) {
        if (owner.id ? thread->id == owner.id : owner.os_id && thread->own_os_id == owner.os_id)
            return thread;
    }
    return NULL;
}

struct error *lock_state_read(struct runtime *runtime, uint64_t lock, struct lock_state *state)
{
    struct value value;
    TRY(value_of_object(runtime, lock, &value));
    if (!lock || !exact_type_is(value.type, "System.Threading.Lock"))
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is no System.Threading.Lock", lock);
    int64_t bits;
    int64_t owner;
    int64_t recursion;
    TRY(value_integer_field(runtime, &value, "_state", &bits));
    TRY(value_integer_field(runtime, &value, "_owningThreadId", &owner));
    TRY(value_integer_field(runtime, &value, "_recursionCount", &recursion));
    *state = (struct lock_state){.waiter_count = (uint32_t)bits >> WAITER_SHIFT};
    if (!(bits & IS_HELD))
        return NULL;
    // Once monitors are built on it, it must name its owner as an object's header does.
    if (layout_has(&runtime->layout, SyncBlock_Lock))
        state->owner.id = (uint32_t)owner;
    else
        state->owner.os_id = (uint64_t)owner;
    state->entries = (uint32_t)recursion + 1;
    return NULL;
}

struct error *monitor_state_read(struct runtime *runtime, const struct sync_block *block,
                                 struct lock_state *state)
{
    *state = (struct lock_state){{block->owner}, block->entries, block->waiter_count};
    return block->lock ? lock_state_read(runtime, block->lock, state) : NULL;
}

static struct error *add_owner(struct runtime *runtime, const struct value *lock, const char *field,
                               lock_owner_list *owners)
{
    int64_t id;
    TRY(value_integer_field(runtime, lock, field, &id));
    return id > 0 ? vector_push(owners, (struct lock_owner){(uint32_t)id}) : NULL;
}

// The lock only counts its readers. Each thread has a list of the locks that it reads.
static struct error *is_reader(struct runtime *runtime, const struct member *list,
                               const struct managed_thread *thread, int64_t lock_id, bool *result)
{
    struct place place;
    struct value node = {VALUE_NULL};
    TRY(static_place(runtime, list, thread, &place));
    if (place.address)
        TRY(value_at(runtime, &place, &node));
    *result = false;
    for (struct chain chain = {.name = "a thread's list of read locks"};
         node.kind != VALUE_NULL && !*result;) {
        int64_t id;
        int64_t count;
        struct value current = node;
        TRY(chain_step(&chain, current.object));
        TRY(value_integer_field(runtime, &current, "lockID", &id));
        TRY(value_integer_field(runtime, &current, "readercount", &count));
        TRY(value_field(runtime, &current, "next", &node));
        *result = id == lock_id && count > 0;
    }
    return NULL;
}

static struct error *add_readers(struct runtime *runtime, const struct value *lock,
                                 const managed_thread_list *threads, lock_owner_list *owners)
{
    const struct type_members *members;
    int64_t lock_id;
    TRY(type_members(runtime, lock->type, &members));
    TRY(value_integer_field(runtime, lock, "_lockID", &lock_id));
    const struct member *list = member_find(members, "t_rwc", true);
    if (!list)
        return error_new(ERROR_UNSUPPORTED, "this runtime's ReaderWriterLockSlim does not list its readers");
    vector_foreach (thread, threads) {
        bool reads = false;
        if (thread->os_id)
            TRY(is_reader(runtime, list, thread, lock_id, &reads));
        if (reads)
            TRY(vector_push(owners, (struct lock_owner){thread->id}));
    }
    return NULL;
}

struct error *reader_writer_blockers(struct runtime *runtime, uint64_t lock, enum access access,
                                     const managed_thread_list *threads, lock_owner_list *owners)
{
    struct value value;
    TRY(value_of_object(runtime, lock, &value));
    TRY(add_owner(runtime, &value, "_writeLockOwnerId", owners));
    if (access != ACCESS_READ)
        TRY(add_owner(runtime, &value, "_upgradeLockOwnerId", owners));
    return access == ACCESS_WRITE ? add_readers(runtime, &value, threads, owners) : NULL;
}
