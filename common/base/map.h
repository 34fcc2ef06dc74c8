// A hash map from integers to pointers that it does not own. Zero-initialise it.
#pragma once

#include "base/error.h"

#include <stddef.h>

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

// Returns NULL for an absent key.
void *map_get(const struct map *map, uint64_t key);

// Adds or replaces. `value` must not be NULL.
MUST_CHECK struct error *map_put(struct map *map, uint64_t key, void *value);

void map_remove(struct map *map, uint64_t key);

void map_deinit(struct map *map);
