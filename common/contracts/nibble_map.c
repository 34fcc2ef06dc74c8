// A 32-bit unit covers 256 bytes of code. It holds a nibble for each 32-byte bucket, first bucket
// highest: 0 for no start, or 1 + the start's offset / 4. A unit that one block covers wholly holds
// that block's offset instead, with the low four bits replaced by 9 + those bits / 4.
#include "contracts/nibble_map.h"

enum {
    CODE_ALIGNMENT = 4,
    BUCKET_BYTES = 32,
    BUCKETS_PER_UNIT = 8,
    UNIT_BYTES = BUCKET_BYTES * BUCKETS_PER_UNIT,
    NIBBLE_MASK = 0xf,
    FIRST_POINTER_NIBBLE = 9,
};

struct nibble_map nibble_map_of(struct reader *in, uint64_t heap_node)
{
    return (struct nibble_map){
        .units = read_field(in, heap_node, CodeHeapListNode_HeaderMap),
        .base = read_field(in, heap_node, CodeHeapListNode_MapBase),
        .start = read_field(in, heap_node, CodeHeapListNode_StartAddress),
        .end = read_field(in, heap_node, CodeHeapListNode_EndAddress),
    };
}

static uint32_t read_unit(struct reader *in, const struct nibble_map *map, uint64_t index)
{
    return (uint32_t)read_uint(in, map->units + index * sizeof(uint32_t), sizeof(uint32_t));
}

static bool is_pointer(uint32_t unit)
{
    return (unit & NIBBLE_MASK) >= FIRST_POINTER_NIBBLE;
}

static uint64_t start_in_bucket(const struct nibble_map *map, uint64_t index, uint32_t unit, unsigned bucket)
{
    uint64_t nibble = unit >> (4 * (BUCKETS_PER_UNIT - 1 - bucket)) & NIBBLE_MASK;
    return nibble ? map->base + index * UNIT_BYTES + (uint64_t)bucket * BUCKET_BYTES +
                        (nibble - 1) * CODE_ALIGNMENT
                  : 0;
}

static uint64_t last_start_in_unit(struct reader *in, const struct nibble_map *map, uint64_t index,
                                   uint64_t limit)
{
    uint32_t unit = read_unit(in, map, index);
    if (is_pointer(unit))
        return map->base + (unit & ~NIBBLE_MASK) +
               (uint64_t)((unit & NIBBLE_MASK) - FIRST_POINTER_NIBBLE) * CODE_ALIGNMENT;
    for (unsigned bucket = BUCKETS_PER_UNIT; bucket--;) {
        uint64_t start = start_in_bucket(map, index, unit, bucket);
        if (start && start <= limit)
            return start;
    }
    return 0;
}

uint64_t nibble_map_find(struct reader *in, const struct nibble_map *map, uint64_t address)
{
    if (address < map->start || address >= map->end || address < map->base)
        return 0;
    uint64_t index = (address - map->base) / UNIT_BYTES;
    uint64_t start = last_start_in_unit(in, map, index, address);
    // A block that began any earlier would cover the previous unit, and have its offset there.
    return start || !index ? start : last_start_in_unit(in, map, index - 1, address);
}

uint64_t nibble_map_next(struct reader *in, const struct nibble_map *map, uint64_t address)
{
    if (map->end <= map->base)
        return 0;
    uint64_t last = (map->end - map->base - 1) / UNIT_BYTES;
    for (uint64_t index = (MAX(address, map->base) - map->base) / UNIT_BYTES; index <= last && !in->error;
         index++) {
        uint32_t unit = read_unit(in, map, index);
        for (unsigned bucket = 0; unit && !is_pointer(unit) && bucket < BUCKETS_PER_UNIT; bucket++) {
            uint64_t start = start_in_bucket(map, index, unit, bucket);
            if (start && start >= address)
                return start < map->end ? start : 0;
        }
    }
    return 0;
}

void nibble_map_watch(const struct nibble_map *map, struct memory_watch *watch)
{
    if (map->end > map->base)
        memory_watch_add(watch, map->units, ((map->end - map->base - 1) / UNIT_BYTES + 1) * sizeof(uint32_t));
}
