// Numbers the heap's objects from 1, in the order of their addresses. Free space gets no number.
#pragma once

#include "heap/heap_census.h"

enum {
    INDEX_CHUNK_BITS = 20,
    INDEX_CELL_BITS = 8,
    CELLS_PER_CHUNK = 1 << (INDEX_CHUNK_BITS - INDEX_CELL_BITS)
};

// Zero-initialise it.
struct object_index {
    uint32_t node_count; // one more than there are objects
    // The aligned megabytes that the heap's ranges reach into, in order, and a hash table of them.
    VECTOR(uint64_t) chunks;
    struct chunk_slot {
        uint64_t chunk; // zero for an empty slot
        struct index_cell *cells;
    } * slots;
    size_t slot_mask;
    struct index_cell {
        uint32_t starts; // a bit for each word, set where an object begins
        uint32_t first;  // the number of the first object from here on
    } * cells;
    type_total_list totals; // of all objects
    struct walk_report report;
};

MUST_CHECK struct error *object_index_build(struct runtime *runtime, const struct gc_heap *heap,
                                            struct object_index *index);
void object_index_deinit(struct object_index *index);

// Without an instruction for it, which x64 need not have, the compiler's own is a call.
static inline uint32_t count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

// NULL outside the chunks.
static inline struct index_cell *object_index_cell(const struct object_index *index, uint64_t address)
{
    uint64_t chunk = address >> INDEX_CHUNK_BITS;
    const struct chunk_slot *slot = &index->slots[chunk & index->slot_mask];
    for (size_t step = 1; slot->chunk != chunk && slot->chunk; step++)
        slot = &index->slots[(chunk + step * (step + 1) / 2) & index->slot_mask];
    return slot->chunk ? &slot->cells[(address >> INDEX_CELL_BITS) % CELLS_PER_CHUNK] : NULL;
}

static inline uint32_t object_index_bit(uint64_t address)
{
    return 1U << (address / OBJECT_WORD % 32);
}

// Zero unless an object begins there.
static inline uint32_t object_index_node(const struct object_index *index, uint64_t address)
{
    const struct index_cell *cell = object_index_cell(index, address);
    uint32_t bit = object_index_bit(address);
    return cell && cell->starts & bit && address % OBJECT_WORD == 0
               ? cell->first + count_bits(cell->starts & (bit - 1))
               : 0;
}

uint64_t object_index_address(const struct object_index *index, uint32_t node);

MUST_CHECK struct error *object_index_read(struct runtime *runtime, const struct object_index *index,
                                           uint32_t node, struct heap_object *object);

// The object that an address is in, or zero.
MUST_CHECK struct error *object_index_holder(struct runtime *runtime, const struct object_index *index,
                                             uint64_t address, uint32_t *node);
