#include "target/target.h"

#include "base/cleanup.h"
#include "target/page_cache.h"
#include "target/process_files.h"
#include "target/procfs.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

enum { READS_PER_POLL = 4096, MISS_COST = 64, X64_BREAKPOINT = 0xcc };

struct target {
    const struct target_ops *ops;
    void *context;
    struct target_info info;
    bool (*poll)(void *context);
    void *poll_context;
    progress_sink *progress;
    void *progress_context;
    pthread_mutex_t lock;
    pthread_t polling_thread; // the debuggers may be asked on no other
    unsigned reads_since_poll;
    uint64_t stop_id;
    bool stopped;
    bool interrupted; // lasts until the command ends, since hosts report Ctrl-C only once
    bool has_mappings;
    struct mapping_list mappings;
    struct thread_aliases aliases;
    struct page_cache cache;
};

struct error *target_create(const struct target_ops *ops, void *context, struct target_info info,
                            struct target **result)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target) {
        if (ops->destroy)
            ops->destroy(context);
        return error_no_memory();
    }
    target->ops = ops;
    target->context = context;
    target->info = info;
    pthread_mutex_init(&target->lock, NULL);
    *result = target;
    return NULL;
}

void target_destroy(struct target *target)
{
    if (!target)
        return;
    target_resume(target);
    if (target->ops->destroy)
        target->ops->destroy(target->context);
    mapping_list_deinit(&target->mappings);
    vector_deinit(&target->aliases.all);
    page_cache_deinit(&target->cache);
    free(target);
}

const struct target_info *target_about(const struct target *target)
{
    return &target->info;
}

void target_set_interrupt_poll(struct target *target, bool (*poll)(void *context), void *context)
{
    target->polling_thread = pthread_self();
    target->poll = poll;
    target->poll_context = context;
}

struct error *target_stop(struct target *target, uint64_t *stop_id)
{
    if (!target->stopped && target->ops->stop) {
        uint64_t previous = target->stop_id;
        TRY(target->ops->stop(target->context, &target->stop_id));
        target->has_mappings &= target->stop_id == previous;
        target->aliases.are_known &= target->stop_id == previous;
        // A debugger's user can write to memory without the process running.
        page_cache_clear(&target->cache);
    }
    target->polling_thread = pthread_self();
    target->stopped = true;
    *stop_id = target->stop_id;
    return NULL;
}

void target_resume(struct target *target)
{
    if (target_is_held_by_us(target))
        target->ops->resume(target->context);
    target->stopped = false;
    target->interrupted = false;
}

bool target_is_held_by_us(const struct target *target)
{
    return target->stopped && target->ops->resume;
}

static struct error *poll_interrupt(struct target *target, unsigned cost)
{
    target->reads_since_poll += cost;
    if (target->reads_since_poll >= READS_PER_POLL) {
        target->reads_since_poll = 0;
        target->interrupted |= target->poll && pthread_equal(target->polling_thread, pthread_self()) &&
                               target->poll(target->poll_context);
    }
    return target->interrupted ? error_interrupted() : NULL;
}

struct error *target_poll(struct target *target)
{
    return poll_interrupt(target, READS_PER_POLL);
}

void target_set_progress_sink(struct target *target, progress_sink *sink, void *context)
{
    target->progress = sink;
    target->progress_context = context;
}

struct error *target_progress(struct target *target, const char *activity, uint64_t done, uint64_t total)
{
    if (target->progress)
        target->progress(target->progress_context, activity, done, total);
    return target_poll(target);
}

struct target *target_lock(struct target *target)
{
    pthread_mutex_lock(&target->lock);
    return target;
}

void target_unlock(struct target **target)
{
    pthread_mutex_unlock(&(*target)->lock);
}

struct error *target_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
    TRY(poll_interrupt(target, 1));
    if (!size)
        return NULL;
    if (size - 1 > UINT64_MAX - address)
        return error_unreadable(address);
    size_t offset = address % CACHE_PAGE_SIZE;
    if (size <= CACHE_PAGE_SIZE - offset) {
        if (!page_cache_knows(&target->cache, address)) {
            TRY(poll_interrupt(target, MISS_COST));
            TRY(page_cache_fill(&target->cache, target->ops, target->context, address));
        }
        const uint8_t *page = page_cache_find(&target->cache, address);
        if (page) {
            memcpy(buffer, page + offset, size);
            return NULL;
        }
        TRY(poll_interrupt(target, MISS_COST));
    }
    return target->ops->read(target->context, address, buffer, size);
}

struct error *target_read_code(struct target *target, uint64_t address, void *buffer, size_t size)
{
    TRY(target_read(target, address, buffer, size));
    bool may_show_breakpoint = target->info.for_code && size && memchr(buffer, X64_BREAKPOINT, size);
    return may_show_breakpoint ? target_read(target->info.for_code, address, buffer, size) : NULL;
}

const uint8_t *target_peek(struct target *target, uint64_t address, size_t size)
{
    size_t offset = address % CACHE_PAGE_SIZE;
    const uint8_t *page = page_cache_find(&target->cache, address);
    if (!page || size > CACHE_PAGE_SIZE - offset || ++target->reads_since_poll >= READS_PER_POLL ||
        target->interrupted)
        return NULL;
    return page + offset;
}

const void *target_borrow(struct target *target, uint64_t address, size_t size)
{
    return target->ops->borrow ? target->ops->borrow(target->context, address, size) : NULL;
}

struct error *target_mappings(struct target *target, const struct mapping_list **mappings)
{
    if (!target->has_mappings) {
        mapping_list_deinit(&target->mappings);
        TRY(target->ops->list_mappings(target->context, &target->mappings));
        vector_sort(&target->mappings.all);
        target->has_mappings = true;
    }
    *mappings = &target->mappings;
    return NULL;
}

struct thread_aliases *target_thread_aliases(struct target *target)
{
    return &target->aliases;
}

struct error *target_threads(struct target *target, thread_list *threads)
{
    return target->ops->list_threads ? target->ops->list_threads(target->context, threads) : NULL;
}

struct error *target_register(struct target *target, uint64_t thread, const char *name, uint64_t *value)
{
    return target->ops->get_register(target->context, thread, name, value);
}

struct error *target_registers(struct target *target, uint64_t thread, struct registers *registers)
{
    if (target->ops->get_registers)
        return target->ops->get_registers(target->context, thread, registers);
    for (unsigned which = 0; which < X64_REGISTER_COUNT; which++)
        TRY(target_register(target, thread, register_name(&cpu_x64, which), &registers->values[which]));
    registers->known = X64_ALL;
    return NULL;
}

struct error *target_signal(struct target *target, struct stop_signal *signal)
{
    *signal = (struct stop_signal){0};
    return target->ops->get_signal ? target->ops->get_signal(target->context, signal) : NULL;
}

void stop_signal_describe(struct stop_signal *signal, int number, int code, uint64_t address)
{
    bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
    signal->number = number;
    signal->was_sent = code <= 0;
    signal->has_address = is_fault && code > 0 && code != SI_KERNEL;
    signal->address = signal->has_address ? address : 0;
}
