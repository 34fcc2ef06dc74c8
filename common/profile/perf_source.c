// Each thread has a counter for each CPU, since only then can they share buffers. An inherited counter's
// period cannot be changed, so new threads get their own. The kernel repeats a period until we set the next;
// a counter's `due` decides which of its samples count, so that being late for that adds none.
#include "profile/perf_source.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/perf_ring.h"
#include "profile/perf_sample.h"
#include "profile/thread_table.h"
#include "target/procfs.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

// Without privileges a user may lock 516 KiB for each CPU, and then a few MiB.
enum { USUAL_RING_SIZE = 512 << 10, LARGE_RING_SIZE = 2 << 20, CPUS_FOR_LARGE_RINGS = 4 };
enum { SHORTEST_FRACTION = 8, SLACK_FRACTION = 16, LATE_FRACTION = 4 };
#define RESCAN_INTERVAL (500 * MILLISECOND)

struct counter {
    int descriptor;
    uint64_t due;
    uint64_t lost; // as far as we have counted it
};

struct sampled_thread {
    struct thread_entry entry;
    struct sample_queue *queue;
    size_t counter_count;
    struct counter counters[]; // one for each ring
};

struct perf_source {
    struct source_plan plan;
    const struct event_kind *kind;
    struct perf_event_attr attributes;
    VECTOR(struct perf_ring) rings;
    VECTOR(struct pollfd) waits;
    struct thread_table threads;
    uint64_t next_scan;
    bool is_paused;
    bool has_new_mapping;
    struct rlimit descriptor_limit; // as it was
    uint64_t room[MAX_PERF_RECORD_SIZE / 8];
};

// The kernel's samples are large, so a very short period would fill the ring before we could lengthen it.
static uint64_t at_least_shortest(const struct perf_source *source, uint64_t period)
{
    return MAX(period, source->plan.period.mean / SHORTEST_FRACTION + 1);
}

// The ring tells of losses only along with a later record, so the counters are asked where they can tell.
static bool read_counter(struct sample_queue *queue, struct counter *counter, uint64_t *count)
{
    uint64_t values[2] = {0};
    if (read(counter->descriptor, values, sizeof values) <= 0)
        return false;
    if (values[1] != counter->lost)
        sample_queue_note_drops(queue, values[1] - counter->lost);
    *count = values[0];
    counter->lost = values[1];
    return true;
}

static void count_losses(struct sampled_thread *thread)
{
    uint64_t count;
    for (size_t i = 0; i < thread->counter_count; i++)
        read_counter(thread->queue, &thread->counters[i], &count);
}

static void close_thread(struct thread_entry *entry)
{
    struct sampled_thread *thread = (struct sampled_thread *)entry;
    count_losses(thread);
    for (size_t i = 0; i < thread->counter_count; i++)
        close(thread->counters[i].descriptor);
    free(thread);
}

// Returns an errno.
static int open_counters(struct perf_source *source, pid_t id, struct sampled_thread *thread)
{
    vector_foreach (ring, &source->rings) {
        struct counter counter = {.due = period_first(&source->plan.period)};
        source->attributes.sample_period = at_least_shortest(source, counter.due);
        counter.descriptor = perf_event_open(&source->attributes, id, ring->cpu);
        if (counter.descriptor < 0)
            return errno;
        thread->counters[thread->counter_count++] = counter;
        if (ioctl(counter.descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) != 0 ||
            (!source->is_paused && ioctl(counter.descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0))
            return errno;
    }
    return 0;
}

static struct error *open_thread(void *context, pid_t id, struct thread_entry **entry)
{
    struct perf_source *source = context;
    struct sampled_thread *thread = calloc(1, sizeof *thread + source->rings.count * sizeof(struct counter));
    if (!thread)
        return error_no_memory();
    thread->queue = source->plan.queue;
    int failure = open_counters(source, id, thread);
    if (failure)
        close_thread(&thread->entry);
    else
        *entry = &thread->entry;
    // One that is exiting can be denied too.
    struct proc_status status;
    bool is_gone =
        failure == ESRCH || (failure && (!proc_read_status(id, &status) || proc_has_exited(&status)));
    return failure && !is_gone ? perf_event_error(source->kind, failure) : NULL;
}

// `count` is that of a sample taken at `time`. Reading it anew interrupts the thread's CPU once more.
static void set_next_period(struct perf_source *source, struct counter *counter, uint64_t count,
                            uint64_t time)
{
    uint64_t lag = monotonic_now() - time;
    if (source->kind->is_time && lag < source->plan.period.mean / SLACK_FRACTION)
        count += lag;
    else if (!read_counter(source->plan.queue, counter, &count))
        return;
    uint64_t period = at_least_shortest(source, counter->due - MIN(count, counter->due));
    ioctl(counter->descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

static void take_sample(struct perf_source *source, size_t ring, struct span body)
{
    struct sample sample;
    uint64_t count;
    if (!perf_sample_parse(body, source->attributes.read_format, &sample, &count)) {
        sample_queue_note_drops(source->plan.queue, 1);
        return;
    }
    // The record of a thread's exit can overtake its last sample, in another ring.
    struct sampled_thread *thread =
        (struct sampled_thread *)thread_table_find(&source->threads, sample.os_id);
    uint64_t mean = source->plan.period.mean;
    if (thread) {
        struct counter *counter = &thread->counters[ring];
        if (count + mean / SLACK_FRACTION < counter->due)
            return;
        // Nothing is made up for: what passed unsampled was in the kernel, or is counted as lost.
        bool is_late = count > counter->due + mean / LATE_FRACTION;
        counter->due = (is_late ? count : counter->due) + period_next(&source->plan.period);
        set_next_period(source, counter, count, sample.time);
        memcpy(sample.thread_name, thread->entry.name, sizeof sample.thread_name);
    }
    sample.follows_new_mapping = source->has_new_mapping;
    if (sample_queue_put(source->plan.queue, &sample))
        source->has_new_mapping = false;
}

// These begin with the ids of a process and a thread, or for a fork or an exit of two each.
static struct error *take_news(struct perf_source *source, const struct perf_event_header *record,
                               struct span body)
{
    enum { MAPPING_NUMBERS = 24 };
    struct cursor in = {.bytes = body};
    bool is_ours = cursor_uint(&in, sizeof(uint32_t)) == (uint64_t)source->plan.process;
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        cursor_uint(&in, sizeof(uint32_t));
    pid_t id = (pid_t)cursor_uint(&in, sizeof(uint32_t));
    struct thread_entry *thread = thread_table_find(&source->threads, (uint64_t)id);
    if (!is_ours)
        return NULL;
    if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return error_new(ERROR_NO_TARGET, "process %d has become another program", source->plan.process);
    if (record->type == PERF_RECORD_COMM && thread)
        memcpy(thread->name, body.data + in.position, MIN(body.size - in.position, sizeof thread->name));
    if (record->type == PERF_RECORD_MMAP) {
        const char *path = (const char *)body.data + in.position + MAPPING_NUMBERS;
        source->has_new_mapping |= path[0] == '/' && path[1] != '/' && !path_begins_as_code_file(path);
    }
    if (record->type == PERF_RECORD_EXIT)
        thread_table_remove(&source->threads, (uint64_t)id);
    if (record->type == PERF_RECORD_EXIT && !source->threads.all.count)
        source->next_scan = 0;
    return record->type == PERF_RECORD_FORK ? thread_table_add(&source->threads, id) : NULL;
}

static struct error *take_record(struct perf_source *source, size_t ring,
                                 const struct perf_event_header *record)
{
    struct span body = {(const uint8_t *)(record + 1), record->size - sizeof *record};
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(source, ring, body);
        return NULL;
    case PERF_RECORD_LOST:
        if (!(source->attributes.read_format & READ_LOST))
            sample_queue_note_drops(source->plan.queue,
                                    decode_uint(body.data + sizeof(uint64_t), sizeof(uint64_t), false));
        source->has_new_mapping = true;
        source->next_scan = 0;
        return NULL;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_COMM:
    case PERF_RECORD_MMAP:
        return take_news(source, record, body);
    default:
        return NULL;
    }
}

static struct error *drain(struct perf_source *source)
{
    for (size_t i = 0; i < source->rings.count; i++) {
        struct perf_ring *ring = &source->rings.items[i];
        // No more than it can hold, or a busy CPU could keep us here.
        size_t budget = ring->size;
        for (const struct perf_event_header *record;
             budget && (record = perf_ring_peek(ring, source->room));) {
            struct error *error = take_record(source, i, record);
            budget -= MIN(budget, record->size);
            perf_ring_drop(ring, record);
            TRY(error);
        }
    }
    return NULL;
}

static struct error *sample_until(void *context, uint64_t time)
{
    struct perf_source *source = context;
    for (uint64_t now; (now = monotonic_now()) < time;) {
        if (now >= source->next_scan) {
            TRY(drain(source));
            TRY(thread_table_scan(&source->threads));
            source->next_scan = now + RESCAN_INTERVAL;
        }
        poll(source->waits.items, source->waits.count, (int)((time - now) / MILLISECOND + 1));
        TRY(drain(source));
    }
    return NULL;
}

static struct error *set_paused(void *context, bool is_paused)
{
    struct perf_source *source = context;
    source->is_paused = is_paused;
    source->has_new_mapping = true;
    source->next_scan = 0;
    vector_foreach (entry, &source->threads.all) {
        struct sampled_thread *thread = (struct sampled_thread *)*entry;
        for (size_t i = 0; i < thread->counter_count; i++)
            ioctl(thread->counters[i].descriptor, is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
                  0);
        count_losses(thread);
        if (!is_paused)
            thread_entry_read_name(*entry);
    }
    return drain(source);
}

static void destroy(void *context)
{
    struct perf_source *source = context;
    thread_table_deinit(&source->threads);
    vector_foreach (ring, &source->rings)
        perf_ring_close(ring);
    vector_deinit(&source->rings);
    vector_deinit(&source->waits);
    setrlimit(RLIMIT_NOFILE, &source->descriptor_limit);
    free(source);
}

static struct error *open_rings(struct perf_source *source)
{
    long cpus = sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < cpus; cpu++) {
        struct perf_ring ring;
        TRY(vector_make_room(&source->rings, sizeof ring));
        int failure =
            perf_ring_open(cpu, cpus <= CPUS_FOR_LARGE_RINGS ? LARGE_RING_SIZE : USUAL_RING_SIZE, &ring);
        if (failure == ENODEV) // it is offline
            continue;
        if (failure)
            return perf_event_error(source->kind, failure);
        TRY(vector_push(&source->rings, ring));
        TRY(vector_push(&source->waits, (struct pollfd){ring.descriptor, POLLIN}));
    }
    return NULL;
}

static bool is_allowed(const struct event_kind *kind, bool with_kernel, uint64_t read_format)
{
    struct perf_event_attr attributes = perf_sample_attributes(kind, with_kernel);
    attributes.read_format = read_format;
    CLEANUP(close_descriptor) int probe = perf_event_open(&attributes, 0, -1);
    return probe >= 0;
}

struct error *perf_source_create(const struct source_plan *plan, const struct event_kind *kind,
                                 struct sample_source *result)
{
    struct perf_source *source = calloc(1, sizeof *source);
    if (!source)
        return error_no_memory();
    bool sees_kernel = is_allowed(kind, true, 0);
    source->plan = *plan;
    source->kind = kind;
    source->attributes = perf_sample_attributes(kind, sees_kernel);
    source->attributes.read_format = is_allowed(kind, false, READ_LOST) ? READ_LOST : 0;
    source->threads = (struct thread_table){plan->process, source, open_thread, close_thread};
    source->is_paused = true;
    getrlimit(RLIMIT_NOFILE, &source->descriptor_limit);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){source->descriptor_limit.rlim_max, source->descriptor_limit.rlim_max});
    struct error *error = open_rings(source);
    if (!error)
        error = thread_table_scan(&source->threads);
    if (error)
        destroy(source);
    else
        *result = (struct sample_source){source, sample_until, set_paused, destroy, sees_kernel};
    return error;
}
