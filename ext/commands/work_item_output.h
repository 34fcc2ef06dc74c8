// The thread pool's queued items, as threadpool and threadpoolqueue show them.
#pragma once

#include "hang/async_site.h"
#include "hang/work_queues.h"
#include "output/writer.h"

struct work_item {
    uint64_t address;
    const struct work_queue *queue;
    const struct exact_type *type; // NULL if it is no object
    const char *name;              // the method that it will run, or else a type
    const char *method;
    bool is_task;
};

// Zero-initialise all but the reader's runtime.
struct work_listing {
    struct task_reader reader;
    work_queue_list queues;
    VECTOR(struct work_item) items; // by queue, oldest first
};

void work_listing_deinit(struct work_listing *listing);

// What cannot be read becomes a warning, unless no queue can be found.
MUST_CHECK struct error *work_listing_read(struct work_listing *listing, struct writer *out);

// A whole object, in JSON alone.
void work_item_put(struct writer *out, const struct work_item *item);

// `statistics` and `count`. It reorders the items.
MUST_CHECK struct error *work_listing_put_statistics(struct work_listing *listing, struct writer *out);
