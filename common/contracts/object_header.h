// The word before an object, which holds a thin lock, a hash code or the index of a sync block.
#pragma once

#include "contracts/reader.h"

struct thin_lock {
    uint32_t owner;     // a managed thread's id; zero if the word holds no lock
    uint32_t recursion; // how often it was entered again
};

struct thin_lock thin_lock_decode(struct reader *in, uint64_t word);

MUST_CHECK struct error *object_thin_lock(struct runtime *runtime, uint64_t object, struct thin_lock *lock);
