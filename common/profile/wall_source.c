#include "profile/wall_source.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "profile/thread_table.h"
#include "target/process_access.h"
#include "target/procfs.h"
#include "target/thread_glimpse.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_STACK_SIZE = 512 << 10, PROC_LINE_SIZE = 256 };
#define LATE_POLL_INTERVAL (MILLISECOND / 10)
#define LATE_PATIENCE (500 * MILLISECOND)
#define REMAP_INTERVAL (500 * MILLISECOND)

struct watched_thread {
    struct thread_entry entry;
    uint64_t owed_ticks; // that came while it was late to stop
    bool has_sample;     // the queue took its last one, which was of this place:
    uint64_t sp;
    uint64_t pc;
    uint64_t stack_hash;
    uint64_t rest; // a hash of its scheduler's counts when it was seen asleep there, or zero
};

struct wall_source {
    struct source_plan plan;
    bool only_running;
    struct thread_table threads;
    struct glimpser glimpser;
    struct mapping_list mappings;
    uint64_t next_tick;
    uint64_t next_remap;
    bool has_new_mapping;
    uint64_t tick_samples; // taken or owed at the last tick
    uint8_t stack[MAX_STACK_SIZE];
};

static struct error *open_thread(void *context, pid_t id, struct thread_entry **entry)
{
    (void)context;
    (void)id;
    struct watched_thread *thread = calloc(1, sizeof *thread);
    *entry = (struct thread_entry *)thread;
    return thread ? NULL : error_no_memory();
}

static void close_thread(struct thread_entry *entry)
{
    free(entry);
}

// It is empty if the thread is gone.
static void read_line(pid_t thread, const char *name, char line[PROC_LINE_SIZE])
{
    CLEANUP(close_descriptor) int file = proc_open(thread, name);
    ssize_t length = file < 0 ? 0 : read(file, line, PROC_LINE_SIZE - 1);
    line[MAX(length, 0)] = '\0';
}

// Gives zero where the kernel keeps no counts.
static uint64_t scheduler_counts(pid_t thread)
{
    char line[PROC_LINE_SIZE];
    read_line(thread, "schedstat", line);
    return strtoull(line, NULL, 10) ? hash_bytes(0, line, strlen(line)) : 0;
}

// The line ends with the stack pointer and the pc, or says "running".
static bool is_asleep(pid_t thread, uint64_t *sp, uint64_t *pc)
{
    char line[PROC_LINE_SIZE];
    read_line(thread, "syscall", line);
    char *last = strrchr(line, ' ');
    char *before = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
    *pc = before ? strtoull(last, NULL, 16) : 0;
    *sp = before ? strtoull(before, NULL, 16) : 0;
    return before;
}

static struct span copy_stack(struct wall_source *source, pid_t thread, uint64_t sp)
{
    const struct mapping *mapping = mapping_list_find(&source->mappings, sp);
    size_t wanted = mapping ? MIN(mapping->end - sp, MAX_STACK_SIZE) : MAX_STACK_SIZE;
    ssize_t size = process_read(thread, sp, source->stack, wanted);
    return (struct span){source->stack, (size_t)MAX(size, 0)};
}

// Our own stop wakes a thread for a moment, so that it has run does not prove that it has moved.
static bool has_stayed(struct wall_source *source, struct watched_thread *thread)
{
    pid_t id = thread->entry.id;
    uint64_t counts = thread->has_sample ? scheduler_counts(id) : 0;
    if (counts && counts == thread->rest)
        return true;
    uint64_t sp;
    uint64_t pc;
    thread->rest = 0;
    if (!thread->has_sample || !is_asleep(id, &sp, &pc) || sp != thread->sp || pc != thread->pc)
        return false;
    struct span stack = copy_stack(source, id, sp);
    if (hash_bytes(0, stack.data, stack.size) != thread->stack_hash)
        return false;
    thread->rest = counts;
    return true;
}

// Ends the glimpse, if there is one. `thread` is NULL if the table has lost it.
static void put_sample(struct wall_source *source, struct watched_thread *thread, struct sample *sample)
{
    if (thread && sample->registers.known)
        sample->stack = copy_stack(source, thread->entry.id, sample->registers.values[X64_RSP]);
    glimpse_end(&source->glimpser);
    if (!thread || !(sample->registers.known || sample->is_repeat))
        return;
    if (!sample->is_repeat) {
        thread_entry_read_name(&thread->entry);
        thread->sp = sample->registers.values[X64_RSP];
        thread->pc = sample->registers.values[X64_RIP];
        thread->stack_hash = hash_bytes(0, sample->stack.data, sample->stack.size);
        sample->follows_new_mapping = source->has_new_mapping;
        source->has_new_mapping = false;
    }
    sample->os_id = (uint64_t)thread->entry.id;
    sample->time = monotonic_now();
    memcpy(sample->thread_name, thread->entry.name, sizeof sample->thread_name);
    thread->has_sample = sample_queue_put(source->plan.queue, sample) || sample->is_repeat;
}

static struct error *sample_late_threads(struct wall_source *source)
{
    for (;;) {
        struct sample sample = {0};
        CLEANUP(error_cleanup) struct error *error = glimpse_begin_late(&source->glimpser, &sample.registers);
        if (!source->glimpser.held)
            return TAKE(error);
        struct watched_thread *thread =
            (struct watched_thread *)thread_table_find(&source->threads, (uint64_t)source->glimpser.held);
        bool is_owed = thread && thread->owed_ticks;
        if (is_owed) {
            sample.earlier_ticks = thread->owed_ticks - 1;
            thread->owed_ticks = 0;
        }
        put_sample(source, is_owed ? thread : NULL, &sample);
    }
}

// A thread in uninterruptible sleep cannot be stopped. Its stack is unwound without the other registers.
static struct error *sample_thread(struct wall_source *source, struct watched_thread *thread)
{
    pid_t id = thread->entry.id;
    bool is_late = glimpse_is_late(&source->glimpser, id);
    struct sample sample = {.is_repeat = !is_late && !source->only_running && has_stayed(source, thread)};
    struct proc_status status;
    uint64_t sp;
    uint64_t pc;
    bool is_sleeping = !is_late && !sample.is_repeat && is_asleep(id, &sp, &pc);
    if (is_sleeping && source->only_running)
        return NULL;
    struct error *error = NULL;
    if (is_sleeping && proc_read_status(id, &status) && status.state == 'D') {
        register_set(&sample.registers, X64_RSP, sp);
        register_set(&sample.registers, X64_RIP, pc);
    } else if (!sample.is_repeat) {
        error = glimpse_begin(&source->glimpser, id, &sample.registers);
    }
    thread->owed_ticks += glimpse_is_late(&source->glimpser, id);
    source->tick_samples++;
    put_sample(source, thread, &sample);
    return error;
}

// Nothing tells us of new mappings, so they are assumed now and then.
static struct error *tick(struct wall_source *source)
{
    size_t known = source->threads.all.count;
    TRY(thread_table_scan(&source->threads));
    bool has_new_mapping = monotonic_now() >= source->next_remap;
    if (has_new_mapping || source->threads.all.count > known) {
        mapping_list_deinit(&source->mappings);
        TRY(proc_list_mappings(proc_living_thread(source->plan.process), &source->mappings));
        source->next_remap = has_new_mapping ? monotonic_now() + REMAP_INTERVAL : source->next_remap;
    }
    source->has_new_mapping |= has_new_mapping;
    source->tick_samples = 0;
    vector_foreach (entry, &source->threads.all) {
        TRY(sample_thread(source, (struct watched_thread *)*entry));
        TRY(sample_late_threads(source));
    }
    return NULL;
}

static struct error *sample_until(void *context, uint64_t time)
{
    struct wall_source *source = context;
    for (uint64_t now; (now = monotonic_now()) < time;) {
        TRY(sample_late_threads(source));
        if (now < source->next_tick) {
            sleep_until(
                MIN(source->glimpser.late.count ? now + LATE_POLL_INTERVAL : time, source->next_tick));
            continue;
        }
        TRY(tick(source));
        // A tick that is a whole period late is dropped, so that none come in a burst.
        source->next_tick += period_next(&source->plan.period);
        for (; source->next_tick + source->plan.period.mean < monotonic_now();
             source->next_tick += period_next(&source->plan.period))
            sample_queue_note_drops(source->plan.queue, source->tick_samples);
    }
    return NULL;
}

static bool holds_threads(void *context)
{
    struct wall_source *source = context;
    error_destroy(sample_late_threads(source));
    return source->glimpser.late.count;
}

// What is still owed after a moment is dropped, since sampling may end here.
static struct error *set_paused(void *context, bool is_paused)
{
    struct wall_source *source = context;
    source->next_tick = monotonic_now() + period_first(&source->plan.period);
    for (uint64_t end = monotonic_now() + LATE_PATIENCE;
         is_paused && holds_threads(source) && monotonic_now() < end;)
        sleep_until(monotonic_now() + LATE_POLL_INTERVAL);
    vector_foreach (entry, &source->threads.all) {
        struct watched_thread *thread = (struct watched_thread *)*entry;
        sample_queue_note_drops(source->plan.queue, thread->owed_ticks);
        thread->owed_ticks = 0;
    }
    return NULL;
}

static void destroy(void *context)
{
    struct wall_source *source = context;
    thread_table_deinit(&source->threads);
    glimpser_deinit(&source->glimpser);
    mapping_list_deinit(&source->mappings);
    free(source);
}

struct error *wall_source_create(const struct source_plan *plan, bool only_running,
                                 struct sample_source *result)
{
    struct wall_source *source = calloc(1, sizeof *source);
    if (!source)
        return error_no_memory();
    source->plan = *plan;
    source->only_running = only_running;
    source->threads = (struct thread_table){plan->process, source, open_thread, close_thread};
    *result =
        (struct sample_source){source, sample_until, set_paused, destroy, .holds_threads = holds_threads};
    return NULL;
}
