#include "contracts/handles.h"
#include "contracts/reader.h"
#include "memory/claims.h"

#include <inttypes.h>

static bool covers_heap(const struct gc_heap *heap, uint64_t lowest, uint64_t highest)
{
    vector_foreach (range, &heap->ranges) {
        if (range->generation != GENERATION_FROZEN && (range->start < lowest || range->end > highest))
            return false;
    }
    return true;
}

// With regions, the addresses that the tables cover are one reservation, from which all regions come.
static struct error *claim_tables_and_reservation(struct claims *claims, const struct gc_heap *heap)
{
    READER(in, claims->runtime);
    uint64_t variables = heap->mode.dac_variables;
    uint64_t tables = read_pointer(&in, variables ? read_field(&in, variables, GcDacVars_BookkeepingStart)
                                                  : layout_value(&in, Global_BookkeepingStart));
    uint64_t size = read_field(&in, tables, CardTableInfo_Size);
    uint64_t lowest = read_field(&in, tables, CardTableInfo_LowestAddress);
    uint64_t highest = read_field(&in, tables, CardTableInfo_HighestAddress);
    TRY(reader_finish(&in));
    if ((tables | lowest | highest) % MEMORY_PAGE_SIZE || !size || size > highest - lowest ||
        !covers_heap(heap, lowest, highest))
        return error_new(ERROR_BAD_DATA, "the card table at 0x%" PRIx64 " does not fit the heap", tables);
    if (heap->has_regions)
        TRY(claim_range(claims, lowest, highest, (struct region_use){REGION_GC_HEAP, GENERATION_NONE}));
    return claim_range(claims, tables, page_ceiling(claims, tables + size),
                       (struct region_use){REGION_GC_BOOKKEEPING});
}

struct error *claim_gc_heap(struct claims *claims)
{
    const struct gc_heap *heap;
    TRY(gc_heap_read(claims->runtime, &heap));
    TRY(claims_tolerate(claims, "the GC's tables and free regions",
                        claim_tables_and_reservation(claims, heap)));
    READER(in, claims->runtime);
    vector_foreach (range, &heap->ranges) {
        // Of the generations that share a segment, the last has the room to grow.
        bool is_last = range->committed_end == read_field(&in, range->region, HeapSegment_Committed);
        uint64_t end = is_last ? read_field(&in, range->region, HeapSegment_Reserved) : range->committed_end;
        TRY(reader_finish(&in));
        TRY(claim_range(claims, range->committed_start, end,
                        (struct region_use){REGION_GC_HEAP, range->generation}));
    }
    if (heap->is_collecting)
        TRY(vector_push(&claims->map->notices, "a GC is in progress, so regions may be changing generation"));
    return heap->damage ? error_new(ERROR_BAD_DATA, "%s", heap->damage) : NULL;
}

struct error *claim_handle_tables(struct claims *claims)
{
    CLEANUP(vector_deinit) gc_handle_list handles = {0};
    TRY(claims_tolerate(claims, "handle tables", handles_list(claims->runtime, &handles)));
    CLEANUP(map_deinit) struct map seen = {0};
    READER(in, claims->runtime);
    vector_foreach (handle, &handles) {
        uint64_t size = layout_value(&in, Global_HandleSegmentSize);
        uint64_t segment = handle->address - handle->address % size;
        for (; segment && segment % size == 0 && !map_get(&seen, segment);
             segment = read_field(&in, segment, TableSegment_NextSegment)) {
            TRY(map_put(&seen, segment, &seen));
            TRY(claim_range(claims, segment, segment + size, (struct region_use){REGION_HANDLE_TABLE}));
        }
    }
    return reader_finish(&in);
}
