#include "profiling/profile_run.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "profiling/debugger_ticks.h"
#include "profiling/terminal_wait.h"

static struct error *run_sampler(struct session *session, const struct profile_request *request,
                                 struct profile_outcome *outcome)
{
    const struct host *host = &session->host;
    struct sampling_plan plan = request->plan;
    plan.method = outcome->method;
    if (host->run_for && plan.method != SAMPLE_BY_EVENT)
        return debugger_ticks_run(session, &plan, request->nanoseconds, &outcome->result, &outcome->ending);
    struct sampler *sampler = NULL;
    TRY(sampler_create(&plan, &sampler));
    struct error *error = NULL;
    if (host->run_for) {
        sampler_set_paused(sampler, false);
        error = host->run_for(host->context, request->nanoseconds / 1000, &outcome->ending);
    } else {
        outcome->ending = terminal_wait(session, sampler, request->nanoseconds, request->begins_paused);
    }
    sampler_finish(sampler, &outcome->result);
    return error;
}

static struct error *check_target(struct session *session, const struct profile_request *request,
                                  const struct target_info **info)
{
    struct target *target = NULL;
    // A debugger's process must be stopped now. The CLI's never is.
    TRY(session->host.run_for ? session_target(session, &target) : session_open_target(session));
    // Behind a debug server, it can have any CPU.
    struct runtime *runtime = NULL;
    if (target && !target_about(target)->is_local)
        TRY(error_unless_fatal(session_runtime(session, &runtime)));
    bool is_foreign = runtime && runtime->cpu != &cpu_x64;
    session_resume(session);
    *info = target_about(session->target);
    if ((*info)->core_path)
        return error_new(ERROR_UNSUPPORTED,
                         "a dump does not run. Profile a process, with -p PID or after attach");
    if (is_foreign)
        return error_new(ERROR_UNSUPPORTED, "clrlens profiles x64 processes only. Use perf or dotnet-trace");
    if (request->begins_paused && session->host.run_for)
        return error_new(ERROR_USAGE, "-paused is for the clrlens program. In a debugger, stop the process "
                                      "where sampling should begin");
    return NULL;
}

struct error *profile_run(struct session *session, const struct profile_request *wanted,
                          struct profile_outcome *outcome)
{
    const struct target_info *info;
    TRY(check_target(session, wanted, &info));
    struct profile_request request = *wanted;
    request.plan.process = (pid_t)info->pid;
    request.plan.search = &session->search;
    outcome->method = request.plan.method;
    uint64_t started = nanoseconds_on(CLOCK_REALTIME);
    bool needs_events = outcome->method == SAMPLE_BY_EVENT;
    struct error *error =
        needs_events && !info->is_local
            ? error_new(ERROR_PERMISSION, "perf events cannot reach a process behind a debug server")
            : run_sampler(session, &request, outcome);
    if (error && error->code == ERROR_PERMISSION && needs_events && request.may_fall_back) {
        outcome->fallback_reason = error;
        outcome->method = session->host.run_for ? SAMPLE_ALL_THREADS : SAMPLE_RUNNING_THREADS;
        error = run_sampler(session, &request, outcome);
    }
    TRY(error);
    struct sampling_result *result = &outcome->result;
    if (result->failure && result->failure->code == ERROR_NO_TARGET) {
        error_destroy(TAKE(result->failure));
        outcome->ending = RUN_EXITED;
    }
    static const char *const tick_names[] = {
        [SAMPLE_ALL_THREADS] = "wall", [SAMPLE_RUNNING_THREADS] = "running"};
    bool by_event = outcome->method == SAMPLE_BY_EVENT;
    result->profile.pid = (uint64_t)request.plan.process;
    result->profile.event = by_event ? request.plan.event->name : tick_names[outcome->method];
    result->profile.is_time = !by_event || request.plan.event->is_time;
    result->profile.period = request.plan.period.mean;
    result->profile.started_ns = started;
    return result->profile.samples ? NULL : TAKE(result->failure);
}

void profile_outcome_deinit(struct profile_outcome *outcome)
{
    profile_deinit(&outcome->result.profile);
    error_destroy(outcome->result.failure);
    error_destroy(outcome->fallback_reason);
}
