// Who holds a monitor, a System.Threading.Lock or a ReaderWriterLockSlim.
#pragma once

#include "contracts/sync_block.h"
#include "contracts/thread.h"

// .NET 10's Lock records an OS id, and all else a managed one. Both are zero if nobody holds the lock.
struct lock_owner {
    uint32_t id;
    uint64_t os_id; // as the process knows it
};

typedef VECTOR(struct lock_owner) lock_owner_list;

static inline bool lock_is_held(struct lock_owner owner)
{
    return owner.id || owner.os_id;
}

// The thread, which may have ended, or NULL if the runtime has forgotten it.
const struct managed_thread *lock_owner_find(const managed_thread_list *threads, struct lock_owner owner);

struct lock_state {
    struct lock_owner owner;
    uint32_t entries;
    uint32_t waiter_count;
};

// Fails with ERROR_BAD_DATA unless the object is a System.Threading.Lock.
MUST_CHECK struct error *lock_state_read(struct runtime *runtime, uint64_t lock, struct lock_state *state);
MUST_CHECK struct error *monitor_state_read(struct runtime *runtime, const struct sync_block *block,
                                            struct lock_state *state);

enum access { ACCESS_READ, ACCESS_UPGRADEABLE, ACCESS_WRITE };

// Adds the threads that keep others from this access to a ReaderWriterLockSlim.
MUST_CHECK struct error *reader_writer_blockers(struct runtime *runtime, uint64_t lock, enum access access,
                                                const managed_thread_list *threads, lock_owner_list *owners);
