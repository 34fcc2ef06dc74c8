// Three choices keep the process safe whatever happens to us:
// - PTRACE_SEIZE sends no signal, and keeps a stopped process stopped after we leave.
// - Stops are observed with WNOWAIT. The kernel then still has the signal that a thread was about to
//   take, and delivers it if we are killed.
// - A thread of our own does the tracing. Its exit also frees threads that never stopped, which
//   PTRACE_DETACH cannot.
#include "target/thread_hold.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/map.h"
#include "target/attach_refusal.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

enum { POLL_MICROSECONDS = 50 };

// In seconds. The other threads stand still meanwhile, so one that sleeps gets less time than one that
// waits for a CPU.
static const double sleep_timeout = 0.25;
static const double stop_timeout = 3;

// The tracer of a kept hold has this name until it lets go, which tells another hold not to wait for it.
static const char keeper_name[] = "clrlens-keeper";

struct thread_hold {
    pid_t process;
    enum hold_span span;
    double started;
    held_thread_list threads;
    struct error *error;
    pthread_t tracer;
    sem_t held;
    sem_t release;
    sigset_t previous_mask;
};

static double seconds_now(void)
{
    return (double)monotonic_now() / SECOND;
}

static bool is_keeper(pid_t tracer)
{
    struct proc_status status;
    return proc_read_status(tracer, &status) && strcmp(status.name, keeper_name) == 0;
}

static struct error *seize(struct thread_hold *hold, pid_t id)
{
    TRY(vector_push(&hold->threads, (struct held_thread){.id = id, .state = THREAD_GONE}));
    // Our last tracer can still have a stuck thread for a moment after it was joined, and a tracer that
    // has just left shows in no facts.
    for (bool is_retry = false; ptrace(PTRACE_SEIZE, id, NULL, NULL) != 0; is_retry = true) {
        // A thread that is exiting also gives EPERM.
        struct attach_facts facts;
        if (errno == ESRCH || !attach_facts_gather(id, &facts))
            return NULL;
        // Our main thread traces only if we are inside gdb, which will not leave.
        bool is_ours = facts.tracer == getpid() && facts.process.tracer != getpid();
        if (is_ours && is_keeper(facts.process.tracer))
            return error_new(
                ERROR_USAGE,
                "another session of this program has process %d stopped. Use that session, or close it first",
                hold->process);
        if (is_ours ? seconds_now() > hold->started + stop_timeout : is_retry)
            return attach_refusal(&facts);
        usleep(POLL_MICROSECONDS);
    }
    hold->threads.items[hold->threads.count - 1].state = THREAD_STOPPING;
    ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    return NULL;
}

static void read_registers(pid_t thread, unsigned long kind, struct register_set *set)
{
    struct iovec block = {set->words, sizeof set->words};
    if (ptrace(PTRACE_GETREGSET, thread, kind, &block) == 0)
        set->size = block.iov_len;
}

static void poll_stop(struct held_thread *thread, double waited)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)thread->id, &info, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0) {
        thread->state = THREAD_GONE;
    } else if (info.si_code == CLD_TRAPPED) {
        bool is_event = info.si_status >> 8 != 0;
        thread->signal = is_event ? 0 : info.si_status;
        thread->state = THREAD_HELD;
        read_registers(thread->id, NT_PRSTATUS, &thread->general);
        read_registers(thread->id, NT_PRFPREG, &thread->floating);
    } else {
        // A main thread that has exited is not reported until all the others have.
        struct proc_status status;
        if (info.si_pid || !proc_read_status(thread->id, &status) || status.state == 'Z')
            thread->state = THREAD_GONE;
        else if (status.state != 't' && waited > (status.state == 'D' ? sleep_timeout : stop_timeout))
            thread->state = THREAD_STUCK;
    }
}

static void await_stops(struct thread_hold *hold)
{
    double start = seconds_now();
    vector_foreach (thread, &hold->threads) {
        while (thread->state == THREAD_STOPPING) {
            poll_stop(thread, seconds_now() - start);
            if (thread->state == THREAD_STOPPING)
                usleep(POLL_MICROSECONDS);
        }
    }
}

static struct error *hold_all(struct thread_hold *hold)
{
    hold->started = seconds_now();
    CLEANUP(map_deinit) struct map seen = {0};
    // Threads can be born until the last one has stopped, so list them until no new one appears.
    size_t known;
    do {
        known = seen.count;
        CLEANUP(vector_deinit) thread_list ids = {0};
        TRY(proc_list_threads(hold->process, &ids));
        vector_foreach (id, &ids) {
            if (map_get(&seen, *id))
                continue;
            TRY(map_put(&seen, *id, hold));
            TRY(seize(hold, (pid_t)*id));
        }
        await_stops(hold);
    } while (seen.count != known);
    vector_foreach (thread, &hold->threads) {
        if (thread->state != THREAD_GONE)
            return NULL;
    }
    return proc_gone_error(hold->process);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR) {
    }
}

static void *run_tracer(void *context)
{
    struct thread_hold *hold = context;
    if (hold->span == HOLD_KEPT)
        prctl(PR_SET_NAME, keeper_name);
    hold->error = hold_all(hold);
    sem_post(&hold->held);
    wait_for(&hold->release);
    if (hold->span == HOLD_KEPT)
        prctl(PR_SET_NAME, "clrlens");
    vector_foreach (thread, &hold->threads) {
        if (thread->state == THREAD_HELD)
            ptrace(PTRACE_DETACH, thread->id, NULL, (long)thread->signal);
    }
    return NULL;
}

static void release_resources(struct thread_hold *hold)
{
    if (hold->span == HOLD_BRIEF)
        pthread_sigmask(SIG_SETMASK, &hold->previous_mask, NULL);
    sem_destroy(&hold->held);
    sem_destroy(&hold->release);
    vector_deinit(&hold->threads);
    free(hold);
}

struct error *thread_hold_create(pid_t process, enum hold_span span, struct thread_hold **result)
{
    struct thread_hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return error_no_memory();
    hold->process = process;
    hold->span = span;
    sem_init(&hold->held, 0, 0);
    sem_init(&hold->release, 0, 0);

    // Ctrl-Z must wait until we have let go, or it would freeze the process with us.
    sigset_t job_control;
    sigemptyset(&job_control);
    sigaddset(&job_control, SIGTSTP);
    sigaddset(&job_control, SIGTTIN);
    sigaddset(&job_control, SIGTTOU);
    if (span == HOLD_BRIEF)
        pthread_sigmask(SIG_BLOCK, &job_control, &hold->previous_mask);

    int failure = pthread_create(&hold->tracer, NULL, run_tracer, hold);
    if (failure) {
        release_resources(hold);
        return error_new(ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure));
    }
    wait_for(&hold->held);
    struct error *error = hold->error;
    if (error)
        thread_hold_destroy(hold);
    else
        *result = hold;
    return error;
}

const held_thread_list *thread_hold_threads(const struct thread_hold *hold)
{
    return &hold->threads;
}

void thread_hold_destroy(struct thread_hold *hold)
{
    if (!hold)
        return;
    sem_post(&hold->release);
    pthread_join(hold->tracer, NULL);
    release_resources(hold);
}
