#include "profiling/debugger_ticks.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/thread_table.h"
#include "target/direct_access.h"

static struct error *sample_threads(struct attribution *attribution)
{
    CLEANUP(vector_deinit) thread_list ids = {0};
    TRY(target_threads(attribution->target, &ids));
    vector_foreach (id, &ids) {
        struct sample sample = {.os_id = *id, .time = monotonic_now(), .registers.known = X64_ALL};
        struct thread_entry thread = {(pid_t)*id};
        if (target_about(attribution->target)->is_local)
            thread_entry_read_name(&thread);
        memcpy(sample.thread_name, thread.name, sizeof thread.name);
        TRY(attribution_add(attribution, &sample));
    }
    return NULL;
}

// The profile's time is what the process was given to run in; the command's includes the stops.
static struct error *tick_until(const struct host *host, struct attribution *attribution,
                                struct period period, uint64_t end, enum run_ending *ending)
{
    for (*ending = RUN_TIMED_OUT; monotonic_now() < end;) {
        uint64_t distance = period_next(&period);
        TRY(host->run_for(host->context, distance / 1000, ending));
        if (*ending != RUN_TIMED_OUT)
            return NULL;
        attribution->namer.profile->duration_ns += distance;
        TRY(sample_threads(attribution));
        if (host->interrupted(host->context)) {
            *ending = RUN_INTERRUPTED;
            return NULL;
        }
    }
    return NULL;
}

struct error *debugger_ticks_run(struct session *session, const struct sampling_plan *plan,
                                 uint64_t nanoseconds, struct sampling_result *result,
                                 enum run_ending *ending)
{
    const struct host *host = &session->host;
    struct target *target;
    TRY(host->open_target(host->context, &target));
    TRY(direct_access_create(target, &target));
    struct address_space *space = address_space_create();
    if (!space) {
        target_destroy(target);
        return error_no_memory();
    }
    struct attribution attribution;
    struct error *error = attribution_init(&attribution, target, plan->search, &result->profile, space);
    if (!error)
        result->failure = tick_until(host, &attribution, plan->period, monotonic_now() + nanoseconds, ending);
    if (result->failure && result->failure->code == ERROR_INTERRUPTED) {
        error_destroy(TAKE(result->failure));
        *ending = RUN_INTERRUPTED;
    }
    result->quality = attribution.quality;
    attribution_deinit(&attribution);
    address_space_destroy(space);
    target_destroy(target);
    return error;
}
