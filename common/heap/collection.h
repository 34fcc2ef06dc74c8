// The items of arrays and of the framework's collections, in the order in which foreach gives them.
#pragma once

#include "contracts/array_shape.h"
#include "heap/value.h"

enum collection_kind {
    COLLECTION_NONE,
    COLLECTION_ARRAY,
    COLLECTION_BUFFER, // an inline array, a fixed buffer, or data in an image
    COLLECTION_LIST,
    COLLECTION_QUEUE,
    COLLECTION_STACK,
    COLLECTION_SET,
    COLLECTION_DICTIONARY,
    COLLECTION_CONCURRENT_DICTIONARY,
};

// Zero-initialise it.
struct collection {
    enum collection_kind kind;
    const struct exact_type *base; // the class that makes it a collection, which it may derive from
    uint64_t count;
    uint64_t position;        // of the next item
    struct array_shape shape; // of the array, or of the one that holds the items

    struct runtime *runtime;
    uint64_t address;
    struct place first; // of that array's elements
    uint64_t slot;      // the next to look at in a hash table; a queue's head
    uint64_t slot_count;
    struct value node;
    struct map seen_nodes;
};

struct collection_item {
    uint64_t position;
    struct place key; // of a dictionary's item
    struct place value;
};

// The kind is COLLECTION_NONE for any other value, and after a failure.
MUST_CHECK struct error *collection_open(struct runtime *runtime, const struct value *value,
                                         struct collection *collection);
void collection_deinit(struct collection *collection);

// Fails with ERROR_BAD_DATA if the collection has more or fewer items than it says.
MUST_CHECK struct error *collection_next(struct collection *collection, struct collection_item *item,
                                         bool *is_found);
MUST_CHECK struct error *collection_skip(struct collection *collection, uint64_t count);

static inline bool collection_has_keys(const struct collection *collection)
{
    return collection->kind == COLLECTION_DICTIONARY || collection->kind == COLLECTION_CONCURRENT_DICTIONARY;
}
