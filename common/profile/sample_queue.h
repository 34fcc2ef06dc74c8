// Samples on their way from the thread that takes them to the one that unwinds them, packed into a buffer of
// fixed size. What does not fit is counted and dropped.
#pragma once

#include "target/registers.h"

#include <pthread.h>

enum { THREAD_NAME_SIZE = 16 };

struct sample {
    uint64_t os_id;
    uint64_t time;
    uint64_t earlier_ticks; // at which the thread was there too
    char thread_name[THREAD_NAME_SIZE];
    bool is_repeat; // the thread has not moved since its last sample, and nothing below is set
    bool follows_new_mapping;
    struct registers registers; // none are known for a thread that has left user space for good
    struct span kernel_frames;  // addresses, newest first
    struct span stack;          // from the stack pointer up
};

struct sample_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint8_t *bytes;
    size_t capacity;
    size_t oldest; // an offset
    size_t used;
    uint64_t dropped;
    bool is_closed;
    uint8_t *taken; // the parts of the sample that was taken last
    size_t taken_capacity;
};

MUST_CHECK struct error *sample_queue_init(struct sample_queue *queue, size_t capacity);
void sample_queue_deinit(struct sample_queue *queue);

// Returns false if it was dropped.
bool sample_queue_put(struct sample_queue *queue, const struct sample *sample);
void sample_queue_note_drops(struct sample_queue *queue, uint64_t count);
void sample_queue_close(struct sample_queue *queue);

// Waits for one. Gives false once the queue is closed and empty. The sample lasts until the next call.
MUST_CHECK struct error *sample_queue_take(struct sample_queue *queue, struct sample *sample,
                                           bool *has_sample);
