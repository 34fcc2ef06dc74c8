#include "profile/sample_queue.h"

#include "base/cleanup.h"

#include <string.h>

struct error *sample_queue_init(struct sample_queue *queue, size_t capacity)
{
    *queue = (struct sample_queue){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, malloc(capacity),
                                   capacity};
    return queue->bytes ? NULL : error_no_memory();
}

void sample_queue_deinit(struct sample_queue *queue)
{
    free(TAKE(queue->bytes));
    free(TAKE(queue->taken));
}

static void push_bytes(struct sample_queue *queue, struct span bytes)
{
    if (!bytes.size)
        return;
    size_t end = (queue->oldest + queue->used) % queue->capacity;
    size_t first = MIN(bytes.size, queue->capacity - end);
    memcpy(queue->bytes + end, bytes.data, first);
    memcpy(queue->bytes, bytes.data + first, bytes.size - first);
    queue->used += bytes.size;
}

// An empty queue begins again at its start, so that most of its pages are never touched.
static void pop_bytes(struct sample_queue *queue, void *bytes, size_t size)
{
    size_t first = MIN(size, queue->capacity - queue->oldest);
    memcpy(bytes, queue->bytes + queue->oldest, first);
    memcpy((uint8_t *)bytes + first, queue->bytes, size - first);
    queue->used -= size;
    queue->oldest = queue->used ? (queue->oldest + size) % queue->capacity : 0;
}

bool sample_queue_put(struct sample_queue *queue, const struct sample *sample)
{
    pthread_mutex_lock(&queue->lock);
    bool fits =
        sizeof *sample + sample->kernel_frames.size + sample->stack.size <= queue->capacity - queue->used;
    if (fits) {
        push_bytes(queue, (struct span){(const uint8_t *)sample, sizeof *sample});
        push_bytes(queue, sample->kernel_frames);
        push_bytes(queue, sample->stack);
    }
    queue->dropped += fits ? 0 : 1 + sample->earlier_ticks;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return fits;
}

void sample_queue_note_drops(struct sample_queue *queue, uint64_t count)
{
    pthread_mutex_lock(&queue->lock);
    queue->dropped += count;
    pthread_mutex_unlock(&queue->lock);
}

void sample_queue_close(struct sample_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

static struct error *pop_sample(struct sample_queue *queue, struct sample *sample)
{
    pop_bytes(queue, sample, sizeof *sample);
    size_t size = sample->kernel_frames.size + sample->stack.size;
    if (size >= queue->taken_capacity) {
        free(queue->taken);
        queue->taken = malloc(size + 1);
        queue->taken_capacity = queue->taken ? size + 1 : 0;
    }
    if (!queue->taken)
        return error_no_memory();
    pop_bytes(queue, queue->taken, size);
    sample->kernel_frames.data = queue->taken;
    sample->stack.data = queue->taken + sample->kernel_frames.size;
    return NULL;
}

struct error *sample_queue_take(struct sample_queue *queue, struct sample *sample, bool *has_sample)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->used && !queue->is_closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    *has_sample = queue->used;
    struct error *error = *has_sample ? pop_sample(queue, sample) : NULL;
    pthread_mutex_unlock(&queue->lock);
    return error;
}
