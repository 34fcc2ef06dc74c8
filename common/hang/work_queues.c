#include "hang/work_queues.h"

#include "base/chain.h"
#include "contracts/reader.h"
#include "hang/core_library.h"

#include <inttypes.h>

static struct error *add_each(struct runtime *runtime, const struct value *value, enum queue_kind kind,
                              work_queue_list *queues)
{
    CLEANUP(collection_deinit) struct collection array = {0};
    TRY(array_open(runtime, value, &array));
    for (uint64_t i = 0; i < array.count; i++) {
        struct work_queue queue = {kind};
        TRY(array_item(&array, i, &queue.value));
        if (queue.value.object)
            TRY(vector_push(queues, queue));
    }
    return NULL;
}

struct error *work_queues_list(struct runtime *runtime, work_queue_list *queues)
{
    static const char *const fields[] = {[QUEUE_HIGH_PRIORITY] = "highPriorityWorkItems",
                                         [QUEUE_GLOBAL] = "workItems",
                                         [QUEUE_LOW_PRIORITY] = "lowPriorityWorkItems"};
    struct value all;
    struct value array;
    TRY(core_static(runtime, "System.Threading.ThreadPool", "s_workQueue", NULL, &all));
    if (!all.object)
        return NULL;
    for (enum queue_kind kind = 0; kind < COUNT_OF(fields); kind++) {
        struct work_queue queue = {kind};
        TRY((kind == QUEUE_LOW_PRIORITY ? value_field_if_any : value_field)(runtime, &all, fields[kind],
                                                                            &queue.value));
        if (queue.value.object)
            TRY(vector_push(queues, queue));
    }
    TRY(value_field(runtime, &all, "_assignableWorkItemQueues", &array));
    TRY(add_each(runtime, &array, QUEUE_ASSIGNABLE, queues));
    TRY(core_static(runtime, "System.Threading.ThreadPoolWorkQueue+WorkStealingQueueList", "s_queues", NULL,
                    &array));
    return add_each(runtime, &array, QUEUE_LOCAL, queues);
}

struct error *work_queues_find_owners(struct runtime *runtime, work_queue_list *queues)
{
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(managed_threads_list(runtime, &threads));
    vector_foreach (thread, &threads) {
        struct value locals;
        struct value own;
        if (!thread->os_id || !(thread->state & THREAD_IS_POOL_WORKER))
            continue;
        TRY(core_static(runtime, "System.Threading.ThreadPoolWorkQueueThreadLocals", "threadLocals", thread,
                        &locals));
        TRY(value_field_if_any(runtime, &locals, "workStealingQueue", &own));
        vector_foreach (queue, queues) {
            if (queue->value.object == own.object)
                queue->os_id = thread->os_id;
        }
    }
    return NULL;
}

// Both kinds of queue keep their items in arrays whose length is a power of two, with indexes that only rise.
struct ring {
    struct collection slots;
    uint32_t head;
    uint32_t length;
};

static void ring_deinit(struct ring *ring)
{
    collection_deinit(&ring->slots);
}

static struct error *ring_open(struct runtime *runtime, const struct value *slots, const struct value *ends,
                               const char *head_name, const char *tail_name, struct ring *ring)
{
    int64_t head = 0;
    int64_t tail = 0;
    TRY(array_open(runtime, slots, &ring->slots));
    TRY(value_integer_field(runtime, ends, head_name, &head));
    TRY(value_integer_field(runtime, ends, tail_name, &tail));
    ring->head = (uint32_t)head;
    ring->length = (uint32_t)(tail - head);
    return NULL;
}

// `field` is that of the item in a slot, or NULL if the slot is the item.
static struct error *ring_read(struct runtime *runtime, const struct ring *ring, uint64_t owner,
                               const char *field, uint64_t *count, address_list *items)
{
    uint64_t capacity = ring->slots.count;
    if (!capacity || (capacity & (capacity - 1)) || ring->length > capacity)
        return error_new(ERROR_BAD_DATA,
                         "the thread pool's queue at 0x%" PRIx64 " is damaged: its ends do not fit its array",
                         owner);
    *count += ring->length;
    if (!items)
        return NULL;
    struct place first = ring->slots.first;
    struct value slot;
    if (field) {
        TRY(array_item(&ring->slots, 0, &slot));
        TRY(field_place(runtime, &slot, field, &first));
    }
    READER(in, runtime);
    for (uint32_t i = 0; i < ring->length && !in.error; i++) {
        uint64_t index = (ring->head + i) & (capacity - 1);
        uint64_t item = read_pointer(&in, first.address + index * ring->slots.shape.element_size);
        if (item)
            TRY(vector_push(items, item));
    }
    return reader_finish(&in);
}

static struct error *read_local(struct runtime *runtime, const struct value *queue, uint64_t *count,
                                address_list *items)
{
    CLEANUP(ring_deinit) struct ring ring = {0};
    struct value slots;
    TRY(value_field(runtime, queue, "m_array", &slots));
    TRY(ring_open(runtime, &slots, queue, "m_headIndex", "m_tailIndex", &ring));
    // The owner and a thief each move their end first, and take that back if they have crossed.
    if ((int32_t)ring.length < 0 && (int32_t)ring.length >= -2)
        ring.length = 0;
    return ring_read(runtime, &ring, queue->object, NULL, count, items);
}

static struct error *read_segment(struct runtime *runtime, const struct value *segment, uint64_t *count,
                                  address_list *items)
{
    CLEANUP(ring_deinit) struct ring ring = {0};
    struct value slots;
    struct value ends;
    TRY(value_field(runtime, segment, "_slots", &slots));
    TRY(value_field(runtime, segment, "_headAndTail", &ends));
    TRY(ring_open(runtime, &slots, &ends, "Head", "Tail", &ring));
    // A segment is closed to new items by moving its tail on by two laps.
    if (ring.length >= 2 * ring.slots.count)
        ring.length -= (uint32_t)(2 * ring.slots.count);
    return ring_read(runtime, &ring, segment->object, "Item", count, items);
}

struct error *work_queue_read(struct runtime *runtime, const struct work_queue *queue, uint64_t *count,
                              address_list *items)
{
    if (queue->kind == QUEUE_LOCAL)
        return read_local(runtime, &queue->value, count, items);
    CLEANUP(map_deinit) struct map seen = {0};
    struct value segment;
    TRY(value_field(runtime, &queue->value, "_head", &segment));
    while (segment.object) {
        if (map_get(&seen, segment.object))
            return chain_cycle_error("a queue of the thread pool", segment.object);
        TRY(map_put(&seen, segment.object, &seen));
        TRY(read_segment(runtime, &segment, count, items));
        struct value last = segment;
        TRY(value_field(runtime, &last, "_nextSegment", &segment));
    }
    return NULL;
}
