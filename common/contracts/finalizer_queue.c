#include "contracts/finalizer_queue.h"

#include "contracts/feature_checks.h"
#include "contracts/gc_heap.h"
#include "contracts/reader.h"

#include <inttypes.h>

// One array holds these parts in order, and a fill pointer ends each. The GC files large and pinned objects
// under generation 2, so that the first two parts stay empty.
enum {
    PART_PINNED,
    PART_LARGE,
    PART_GENERATION_2,
    PART_GENERATION_1,
    PART_GENERATION_0,
    PART_READY_CRITICAL,
    PART_READY,
    PART_COUNT,
};

enum { HEADER_FINALIZER_HAS_RUN = 0x40000000 };

static const uint64_t max_queue_bytes = 1ULL << 35;

static struct error *add_heap(struct runtime *runtime, uint32_t heap, finalizer_segment_list *segments)
{
    uint64_t queue;
    TRY(gc_heap_finalize_queue(runtime, heap, &queue));
    READER(in, runtime);
    if (layout_value(&in, Global_CFinalizeFillPointersLength) != PART_COUNT)
        return error_new(ERROR_UNSUPPORTED, "this runtime's finalizer queue has parts that are not known");
    uint64_t ends[PART_COUNT];
    bool is_sound = true;
    for (unsigned part = 0; part < PART_COUNT; part++) {
        ends[part] = read_element(&in, field_address(&in, queue, CFinalize_FillPointers), part);
        is_sound &=
            ends[part] && ends[part] % pointer_size(&in) == 0 && (!part || ends[part] >= ends[part - 1]);
    }
    TRY(reader_finish(&in));
    if (!is_sound || ends[PART_LARGE] != ends[PART_PINNED] || ends[PART_READY] - ends[0] > max_queue_bytes)
        return error_new(ERROR_BAD_DATA,
                         "the finalizer queue at 0x%" PRIx64 " is damaged, or is being changed", queue);
    for (unsigned part = PART_GENERATION_2; part < PART_COUNT; part++) {
        bool is_ready = part >= PART_READY_CRITICAL;
        TRY(vector_push(segments, (struct finalizer_segment){
                                      .start = ends[part - 1],
                                      .end = ends[part],
                                      .heap = heap,
                                      .generation = is_ready ? 0 : PART_GENERATION_0 - part,
                                      .is_ready = is_ready,
                                      .is_critical = part == PART_READY_CRITICAL,
                                  }));
    }
    return NULL;
}

struct error *finalizer_queue_list(struct runtime *runtime, finalizer_segment_list *segments)
{
    TRY(feature_require(runtime, FEATURE_FINALIZER_QUEUE));
    const struct gc_heap *heap;
    TRY(gc_heap_read(runtime, &heap));
    CLEANUP(error_cleanup) struct error *damage = NULL;
    for (uint32_t index = 0; index < heap->mode.heap_count; index++) {
        struct error *error = add_heap(runtime, index, segments);
        if (error && !damage && !error_is_fatal(error))
            damage = error;
        else
            TRY(error_unless_fatal(error));
    }
    return TAKE(damage);
}

struct error *finalizer_is_suppressed(struct runtime *runtime, uint64_t object, bool *is_suppressed)
{
    READER(in, runtime);
    uint64_t header = object - layout_value(&in, Global_SyncBlockValueToObjectOffset);
    *is_suppressed = read_uint(&in, header, sizeof(uint32_t)) & HEADER_FINALIZER_HAS_RUN;
    return reader_finish(&in);
}
