// The queues of the managed thread pool.
#pragma once

#include "heap/value.h"

enum queue_kind { QUEUE_HIGH_PRIORITY, QUEUE_GLOBAL, QUEUE_LOW_PRIORITY, QUEUE_ASSIGNABLE, QUEUE_LOCAL };

struct work_queue {
    enum queue_kind kind;
    struct value value;
    uint64_t os_id; // see work_queues_find_owners
};

typedef VECTOR(struct work_queue) work_queue_list;

// In the order of their kinds. On failure the list keeps those before the fault.
MUST_CHECK struct error *work_queues_list(struct runtime *runtime, work_queue_list *queues);

// Gives each local queue its worker.
MUST_CHECK struct error *work_queues_find_owners(struct runtime *runtime, work_queue_list *queues);

// Adds the queue's length to `count`, as the runtime reckons it, and its items to `items` unless that is
// NULL, oldest first. There can be fewer items: a slot is empty while it is being filled, and after its task
// was taken out to run inline. On failure both keep what came before the fault.
MUST_CHECK struct error *work_queue_read(struct runtime *runtime, const struct work_queue *queue,
                                         uint64_t *count, address_list *items);
