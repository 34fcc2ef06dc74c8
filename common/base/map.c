#include "base/map.h"

#include "base/cleanup.h"
#include "base/free_memory.h"

#include <stdlib.h>

struct map_entry {
    uint64_t key;
    void *value;
};

static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
    // Keys are mostly aligned addresses, so take the well-mixed high bits of a multiplication.
    size_t index = (size_t)((key * 0x9e3779b97f4a7c15U) >> 32);
    for (;; index++) {
        struct map_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : NULL;
}

static struct error *grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    if (memory_is_free(larger.capacity * sizeof *larger.entries))
        larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return error_no_memory();
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            *slot_for(&larger, map->entries[i].key) = map->entries[i];
    }
    free(map->entries);
    *map = larger;
    return NULL;
}

struct error *map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity)
        TRY(grow(map));
    struct map_entry *entry = slot_for(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t index = (size_t)(slot_for(map, key) - map->entries);
    map->entries[index].value = NULL;
    map->count--;
    // The entries after it may have been pushed past its slot.
    for (struct map_entry *next; (next = &map->entries[++index & (map->capacity - 1)])->value;) {
        struct map_entry moved = {next->key, TAKE(next->value)};
        *slot_for(map, moved.key) = moved;
    }
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
