// A code heap's map of where its blocks start. It does not say where they end.
#pragma once

#include "contracts/reader.h"

struct nibble_map {
    uint64_t units; // the map itself
    uint64_t base;  // the address that its first unit describes
    uint64_t start; // the part of the heap that is in use
    uint64_t end;
};

struct nibble_map nibble_map_of(struct reader *in, uint64_t heap_node);

// The start of the block that holds `address`, or of one that ends shortly before it, or zero.
uint64_t nibble_map_find(struct reader *in, const struct nibble_map *map, uint64_t address);

// Adds the part of the map that describes the heap's used range.
void nibble_map_watch(const struct nibble_map *map, struct memory_watch *watch);

// The first start at or after `address`, or zero.
uint64_t nibble_map_next(struct reader *in, const struct nibble_map *map, uint64_t address);
