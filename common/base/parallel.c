#include "base/parallel.h"

#include "base/cleanup.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

unsigned parallel_worker_count(uint64_t wanted)
{
    cpu_set_t cpus;
    if (wanted <= 1 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    return (unsigned)MIN(MIN((uint64_t)CPU_COUNT(&cpus), MAX_WORKERS), wanted);
}

void parallel_run(void *(*work)(void *context), void *contexts, size_t stride, unsigned count)
{
    // The debugger's signals are not for our threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t threads[MAX_WORKERS];
    unsigned started = 1;
    while (started < count &&
           pthread_create(&threads[started], NULL, work, (char *)contexts + started * stride) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work(contexts);
    while (--started)
        pthread_join(threads[started], NULL);
}
