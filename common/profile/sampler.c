#include "profile/sampler.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/perf_source.h"
#include "profile/sample_target.h"
#include "profile/wall_source.h"

#include <signal.h>

// How soon the collector sees an order.
#define SLICE (50 * MILLISECOND)
enum { PAUSE_PATIENCE_SECONDS = 2 };

struct sampler {
    struct sample_queue queue;
    struct sample_source source;
    struct sampled_process process;
    struct target *target;
    struct attribution attribution;
    struct profile profile;
    pthread_t collector;
    pthread_t unwinder;
    unsigned thread_count;
    uint64_t cpu_ns;

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    bool wants_pause;
    bool is_paused;
    bool has_ended;
    struct error *failure;
};

static void end_with(struct sampler *sampler, struct error *error)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->has_ended = true;
    if (!sampler->failure)
        sampler->failure = TAKE(error);
    pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
    error_destroy(error);
}

// Reports the state that it is in, and waits while that is a pause that is wanted. Returns false at the end.
static bool await_order(struct sampler *sampler, bool is_paused, bool *wants_pause)
{
    pthread_mutex_lock(&sampler->lock);
    if (sampler->is_paused != is_paused)
        pthread_cond_broadcast(&sampler->changed);
    sampler->is_paused = is_paused;
    while (is_paused && sampler->wants_pause && !sampler->has_ended)
        pthread_cond_wait(&sampler->changed, &sampler->lock);
    *wants_pause = sampler->wants_pause;
    bool goes_on = !sampler->has_ended;
    pthread_mutex_unlock(&sampler->lock);
    return goes_on;
}

// Gives zero once the process is gone.
static uint64_t cpu_time_of(const struct sampler *sampler)
{
    enum { USER_TIME = 1, ALL_TIME = 2, KIND_BITS = 3 };
    clockid_t clock = (clockid_t)(~(unsigned)sampler->process.process << KIND_BITS) |
                      (sampler->source.sees_kernel ? ALL_TIME : USER_TIME);
    return nanoseconds_on(clock);
}

static struct error *sample_slice(struct sampler *sampler, uint64_t *cpu_time)
{
    uint64_t began = monotonic_now();
    struct error *error = sampler->source.sample_until(sampler->source.context, began + SLICE);
    sampler->profile.duration_ns += monotonic_now() - began;
    uint64_t now = MAX(cpu_time_of(sampler), *cpu_time);
    sampler->cpu_ns += now - *cpu_time;
    *cpu_time = now;
    return error;
}

static void *collect(void *context)
{
    struct sampler *sampler = context;
    const struct sample_source *source = &sampler->source;
    struct error *error = NULL;
    bool is_paused = true;
    bool is_at_rest = true;
    uint64_t cpu_time = 0;
    for (bool wants_pause; !error && await_order(sampler, is_at_rest, &wants_pause);) {
        if (wants_pause != is_paused) {
            error = source->set_paused(source->context, is_paused = wants_pause);
            cpu_time = cpu_time_of(sampler);
        } else if (is_paused) {
            sleep_until(monotonic_now() + MILLISECOND);
        } else {
            error = sample_slice(sampler, &cpu_time);
        }
        is_at_rest = is_paused && !(source->holds_threads && source->holds_threads(source->context));
    }
    if (!is_paused)
        error_destroy(source->set_paused(source->context, true));
    end_with(sampler, error);
    sample_queue_close(&sampler->queue);
    return NULL;
}

static struct error *unwind_all(struct sampler *sampler)
{
    struct sampled_process *process = &sampler->process;
    for (;;) {
        struct sample sample;
        bool has_sample;
        TRY(sample_queue_take(&sampler->queue, &sample, &has_sample));
        if (!has_sample)
            return NULL;
        if (sample.follows_new_mapping)
            TRY(sampled_process_remap(process));
        if (process->has_replaced_library)
            attribution_forget_code(&sampler->attribution);
        process->has_replaced_library = false;
        process->sample = &sample;
        struct error *error = attribution_add(&sampler->attribution, &sample);
        process->sample = NULL;
        TRY(error);
    }
}

static void *unwind(void *context)
{
    struct error *error = unwind_all(context);
    if (error)
        end_with(context, error);
    return NULL;
}

// Signals are for the thread that was there first, which may be a debugger's.
static struct error *start_threads(struct sampler *sampler)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(&sampler->collector, NULL, collect, sampler);
    sampler->thread_count += !failure;
    if (!failure)
        failure = pthread_create(&sampler->unwinder, NULL, unwind, sampler);
    sampler->thread_count += !failure;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure ? error_new(ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure)) : NULL;
}

static struct error *prepare(struct sampler *sampler, const struct sampling_plan *plan)
{
    TRY(sample_queue_init(&sampler->queue, plan->buffer_size));
    sampler->process =
        (struct sampled_process){plan->process, plan->process, .space = address_space_create()};
    if (!sampler->process.space)
        return error_no_memory();
    TRY(sample_target_create(&sampler->process, &sampler->target));
    TRY(attribution_init(&sampler->attribution, sampler->target, plan->search, &sampler->profile,
                         sampler->process.space));
    sampler->attribution.remembers_threads = plan->method == SAMPLE_ALL_THREADS;
    // Reading these at the first sample would keep the others waiting.
    const char *name;
    if (plan->method == SAMPLE_BY_EVENT)
        TRY(kernel_symbol_find(&sampler->attribution.kernel, 0, &name));
    struct source_plan source = {plan->process, plan->period, &sampler->queue};
    TRY(plan->method == SAMPLE_BY_EVENT
            ? perf_source_create(&source, plan->event, &sampler->source)
            : wall_source_create(&source, plan->method == SAMPLE_RUNNING_THREADS, &sampler->source));
    return start_threads(sampler);
}

struct error *sampler_create(const struct sampling_plan *plan, struct sampler **result)
{
    struct sampler *sampler = malloc(sizeof *sampler);
    if (!sampler)
        return error_no_memory();
    *sampler = (struct sampler){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .wants_pause = true,
                                .is_paused = true};
    struct error *error = prepare(sampler, plan);
    if (!error) {
        *result = sampler;
        return NULL;
    }
    struct sampling_result nothing;
    sampler_finish(sampler, &nothing);
    profile_deinit(&nothing.profile);
    error_destroy(nothing.failure);
    return error;
}

bool sampler_set_paused(struct sampler *sampler, bool is_paused)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PAUSE_PATIENCE_SECONDS;
    bool is_in_time = true;
    pthread_mutex_lock(&sampler->lock);
    sampler->wants_pause = is_paused;
    pthread_cond_broadcast(&sampler->changed);
    while (sampler->is_paused != is_paused && !sampler->has_ended && is_in_time)
        is_in_time = pthread_cond_timedwait(&sampler->changed, &sampler->lock, &deadline) == 0;
    pthread_mutex_unlock(&sampler->lock);
    return is_in_time;
}

bool sampler_has_ended(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    bool has_ended = sampler->has_ended;
    pthread_mutex_unlock(&sampler->lock);
    return has_ended;
}

void sampler_finish(struct sampler *sampler, struct sampling_result *result)
{
    end_with(sampler, NULL);
    if (sampler->thread_count > 0)
        pthread_join(sampler->collector, NULL);
    if (sampler->thread_count > 1)
        pthread_join(sampler->unwinder, NULL);
    sampler->profile.dropped = sampler->queue.dropped;
    *result = (struct sampling_result){sampler->profile, sampler->attribution.quality,
                                       sampler->source.sees_kernel, sampler->cpu_ns, sampler->failure};
    if (sampler->source.destroy)
        sampler->source.destroy(sampler->source.context);
    attribution_deinit(&sampler->attribution);
    target_destroy(sampler->target);
    address_space_destroy(sampler->process.space);
    sample_queue_deinit(&sampler->queue);
    free(sampler);
}
