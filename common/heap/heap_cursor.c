#include "heap/heap_cursor.h"

#include "base/large_array.h"
#include "contracts/reader.h"
#include "heap/heap_lanes.h"

struct heap_cursor {
    struct heap_visitor visitor;
    size_t next_range;
    const struct heap_object *batch;
    size_t batch_count;
    struct heap_lanes lanes;
};

static struct error *keep_batch(void *context, unsigned walker, const struct heap_range *range,
                                const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    struct heap_cursor *cursor = context;
    cursor->batch = objects;
    cursor->batch_count = count;
    return NULL;
}

struct error *heap_cursor_create(struct runtime *runtime, const struct gc_heap *heap,
                                 struct walk_report *report, struct heap_cursor **result)
{
    READER(in, runtime);
    uint64_t mark_bits = layout_value(&in, Global_ObjectToMethodTableUnmask);
    TRY(reader_finish(&in));
    TRY(large_array_create(result, 1));
    struct heap_cursor *cursor = *result;
    cursor->visitor = (struct heap_visitor){keep_batch, cursor};
    cursor->lanes.runtime = runtime;
    cursor->lanes.heap = heap;
    cursor->lanes.visitor = &cursor->visitor;
    cursor->lanes.report = report;
    cursor->lanes.mark_bits = mark_bits;
    return NULL;
}

void heap_cursor_destroy(struct heap_cursor *cursor)
{
    large_array_destroy(&cursor);
}

struct error *heap_cursor_next(struct heap_cursor *cursor, const struct heap_object **objects, size_t *count)
{
    struct heap_lanes *lanes = &cursor->lanes;
    struct lane *lane = lanes->lanes;
    cursor->batch_count = 0;
    while (!cursor->batch_count && (lane->range || cursor->next_range < lanes->heap->ranges.count)) {
        if (!lane->range)
            lane_begin(lanes, lane, &lanes->heap->ranges.items[cursor->next_range++]);
        TRY(heap_lanes_step(lanes));
    }
    *objects = cursor->batch;
    *count = cursor->batch_count;
    return NULL;
}
