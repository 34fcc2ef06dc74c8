// Counts strings by their contents.
#pragma once

#include "heap/object_type.h"

struct string_total {
    uint64_t hashes[2];
    uint64_t address; // of the first
    uint32_t size;    // of each
    uint32_t count;
};

static inline uint64_t string_total_wasted(const struct string_total *total)
{
    return (uint64_t)total->size * (total->count - 1);
}

// A hash table until string_census_rank. Zero-initialise it.
struct string_census {
    struct string_total *totals;
    size_t count;
    size_t capacity;
};

// Strings are equal if their sizes and two hashes of 64 bits are.
MUST_CHECK struct error *string_census_add(struct runtime *runtime, struct string_census *census,
                                           const struct heap_object *string);

// Sorts by bytes, ascending. For duplicates it sorts by the bytes wasted, and drops the others.
void string_census_rank(struct string_census *census, bool only_duplicates);

void string_census_deinit(struct string_census *census);
