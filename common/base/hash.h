// A fast hash for telling contents apart. It is the same on every machine, and is not cryptographic.
#pragma once

#include "base/cursor.h"

// Begin with zero: `hash` must be one already, since the two are simply XORed first.
static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) + 1;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    for (; size >= sizeof hash; size -= sizeof hash, next += sizeof hash)
        hash = hash_number(hash, decode_uint(next, sizeof hash, false));
    return hash_number(hash, decode_uint(next, size, false) << 8 | size);
}
