#include "profiling/terminal_wait.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <signal.h>

#define POLL_INTERVAL (50 * MILLISECOND)

// Ctrl-Z must not stop us while we hold a thread of the process.
static void suspend(struct sampler *sampler, bool is_paused)
{
    if (sampler_set_paused(sampler, true))
        raise(SIGSTOP);
    sampler_set_paused(sampler, is_paused);
}

enum run_ending terminal_wait(struct session *session, struct sampler *sampler, uint64_t nanoseconds,
                              bool begins_paused)
{
    sigset_t orders;
    sigset_t previous;
    sigemptyset(&orders);
    sigaddset(&orders, SIGUSR1);
    sigaddset(&orders, SIGUSR2);
    sigaddset(&orders, SIGTSTP);
    sigaddset(&orders, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &orders, &previous);
    enum run_ending ending = RUN_TIMED_OUT;
    bool is_paused = begins_paused;
    sampler_set_paused(sampler, is_paused);
    for (uint64_t sampled = 0;
         sampled < nanoseconds && ending == RUN_TIMED_OUT && !sampler_has_ended(sampler);) {
        progress_report(&session->progress, is_paused ? "Paused" : "Sampling", sampled, nanoseconds);
        uint64_t began = monotonic_now();
        int order = sigtimedwait(&orders, NULL,
                                 &(struct timespec){0, (long)MIN(POLL_INTERVAL, nanoseconds - sampled)});
        sampled += is_paused ? 0 : monotonic_now() - began;
        if (order == SIGUSR1 || order == SIGUSR2)
            sampler_set_paused(sampler, is_paused = order == SIGUSR1);
        if (order == SIGTSTP)
            suspend(sampler, is_paused);
        if (order == SIGTERM || session->host.interrupted(session->host.context))
            ending = RUN_INTERRUPTED;
    }
    sampler_set_paused(sampler, true);
    // An order that comes late must not end the program before it has given the result.
    while (sigtimedwait(&orders, NULL, &(struct timespec){0}) > 0) {
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    progress_end(&session->progress);
    return ending;
}
