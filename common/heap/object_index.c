#include "heap/object_index.h"

#include "base/cleanup.h"
#include "base/large_array.h"

#include <inttypes.h>

enum { CELL_SIZE = 1 << INDEX_CELL_BITS, MAX_NODES = INT32_MAX, MAX_TRUSTED_SIZE = 256 << 20 };

static struct error *add_chunks(struct object_index *index, uint64_t start, uint64_t end)
{
    uint64_t next = index->chunks.count ? index->chunks.items[index->chunks.count - 1] + 1 : 1;
    for (next = MAX(next, start >> INDEX_CHUNK_BITS); start < end && next <= (end - 1) >> INDEX_CHUNK_BITS;
         next++)
        TRY(vector_push(&index->chunks, next));
    return NULL;
}

// One damaged word can make a range span terabytes, so a large one gets chunks only where there is memory.
static struct error *add_range(struct target *target, const struct heap_range *range,
                               struct object_index *index)
{
    if (range->end - range->start <= MAX_TRUSTED_SIZE)
        return add_chunks(index, range->start, range->end);
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    // A debugger's remote target may list none.
    if (!mappings->all.count)
        return add_chunks(index, range->start, range->end);
    vector_foreach (mapping, &mappings->all) {
        if (!mapping->is_inaccessible)
            TRY(add_chunks(index, MAX(range->start, mapping->start), MIN(range->end, mapping->end)));
    }
    return NULL;
}

static struct error *lay_out(struct target *target, const struct gc_heap *heap, struct object_index *index)
{
    vector_foreach (range, &heap->ranges)
        TRY(add_range(target, range, index));
    size_t slot_count = 2;
    while (slot_count < 4 * index->chunks.count)
        slot_count *= 2;
    index->slot_mask = slot_count - 1;
    TRY(large_array_create(&index->slots, slot_count));
    TRY(large_array_create(&index->cells, index->chunks.count * CELLS_PER_CHUNK));
    for (size_t i = 0; i < index->chunks.count; i++) {
        uint64_t place = index->chunks.items[i];
        for (size_t step = 1; index->slots[place & index->slot_mask].chunk; step++)
            place += step;
        index->slots[place & index->slot_mask] =
            (struct chunk_slot){index->chunks.items[i], &index->cells[i * CELLS_PER_CHUNK]};
    }
    return NULL;
}

static struct error *mark_starts(void *context, unsigned walker, const struct heap_range *range,
                                 const struct heap_object *objects, size_t count)
{
    (void)walker;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        struct index_cell *cell = object_index_cell(context, object->address);
        if (!cell)
            return error_new(ERROR_BAD_DATA, "the object at 0x%" PRIx64 " is in no mapping", object->address);
        if (object->type->is_free)
            continue;
        // The generations of one segment meet inside a cell, and each may have its own walker.
        if (object->address - range->start < CELL_SIZE || range->end - object->address < CELL_SIZE)
            __atomic_fetch_or(&cell->starts, object_index_bit(object->address), __ATOMIC_RELAXED);
        else
            cell->starts |= object_index_bit(object->address);
    }
    return NULL;
}

struct error *object_index_build(struct runtime *runtime, const struct gc_heap *heap,
                                 struct object_index *index)
{
    TRY(lay_out(runtime->target, heap, index));
    struct heap_visitor visitor = {mark_starts,         index,         true, 0, UINT64_MAX,
                                   "Numbering objects", &index->totals};
    TRY(heap_walk(runtime, heap, &visitor, &index->report));
    uint64_t next = 1;
    for (size_t i = 0; i < index->chunks.count * CELLS_PER_CHUNK; i++) {
        index->cells[i].first = (uint32_t)next;
        next += count_bits(index->cells[i].starts);
    }
    if (next > MAX_NODES)
        return error_new(ERROR_UNSUPPORTED,
                         "the heap has %" PRIu64 " objects, and clrlens can follow references among %d. "
                         "dumpheap -stat and dumpobj have no such limit",
                         next - 1, MAX_NODES - 1);
    index->node_count = (uint32_t)next;
    return NULL;
}

void object_index_deinit(struct object_index *index)
{
    vector_deinit(&index->chunks);
    large_array_destroy(&index->slots);
    large_array_destroy(&index->cells);
    vector_deinit(&index->totals);
    walk_report_deinit(&index->report);
    *index = (struct object_index){0};
}

uint64_t object_index_address(const struct object_index *index, uint32_t node)
{
    size_t low = 0;
    for (size_t high = index->chunks.count * CELLS_PER_CHUNK; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (index->cells[middle].first <= node)
            low = middle;
        else
            high = middle;
    }
    uint32_t starts = index->cells[low].starts;
    for (uint32_t before = index->cells[low].first; before < node; before++)
        starts &= starts - 1;
    return (index->chunks.items[low / CELLS_PER_CHUNK] << INDEX_CHUNK_BITS) +
           low % CELLS_PER_CHUNK * CELL_SIZE + (uint64_t)__builtin_ctz(starts) * OBJECT_WORD;
}

struct error *object_index_read(struct runtime *runtime, const struct object_index *index, uint32_t node,
                                struct heap_object *object)
{
    return heap_object_read(runtime, object_index_address(index, node), object);
}

struct error *object_index_holder(struct runtime *runtime, const struct object_index *index, uint64_t address,
                                  uint32_t *node)
{
    *node = 0;
    const struct index_cell *cell = object_index_cell(index, address);
    uint32_t before =
        cell ? cell->first + count_bits(cell->starts & (object_index_bit(address) * 2 - 1)) - 1 : 0;
    if (!before)
        return NULL;
    struct heap_object object;
    TRY(object_index_read(runtime, index, before, &object));
    *node = address < object_end(&object) ? before : 0;
    return NULL;
}
