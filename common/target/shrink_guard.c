#include "target/shrink_guard.h"

#include "base/cleanup.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

// The handler may walk the list at any time, so guards are reused and never freed.
struct shrink_guard {
    const uint8_t *_Atomic start; // NULL while it is unused
    _Atomic size_t size;
    _Atomic bool has_tripped;
    struct shrink_guard *next;
    struct shrink_guard *next_unused;
};

static struct shrink_guard *_Atomic all_guards;
static struct shrink_guard *unused_guards;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned trips;
static struct sigaction previous;
static size_t page_size;

static bool blank_from(const uint8_t *address)
{
    for (struct shrink_guard *guard = all_guards; guard; guard = guard->next) {
        const uint8_t *start = guard->start;
        size_t size = guard->size;
        size_t offset = (uintptr_t)address - (uintptr_t)start;
        if (!start || offset >= size || start != guard->start)
            continue;
        offset -= offset % page_size;
        guard->has_tripped = true;
        trips++;
        return mmap((void *)(start + offset), size - offset, PROT_READ,
                    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void pass_on(int signal, siginfo_t *info, void *context)
{
    if (previous.sa_handler == SIG_DFL || (previous.sa_handler == SIG_IGN && info->si_code > 0)) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(signal);
    } else if (previous.sa_handler != SIG_IGN && (previous.sa_flags & SA_SIGINFO)) {
        previous.sa_sigaction(signal, info, context);
    } else if (previous.sa_handler != SIG_IGN) {
        previous.sa_handler(signal);
    }
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    int saved = errno;
    if (info->si_code != BUS_ADRERR || !blank_from(info->si_addr))
        pass_on(signal, info, context);
    errno = saved;
}

// The debuggers set their handlers as they start, and never unload an extension.
static void install_handler(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGBUS, &ours, &previous);
}

struct shrink_guard *shrink_guard_create(struct span mapped)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    pthread_mutex_lock(&lock);
    struct shrink_guard *guard = unused_guards;
    if (guard) {
        unused_guards = guard->next_unused;
    } else if ((guard = calloc(1, sizeof *guard))) {
        guard->next = all_guards;
        all_guards = guard;
    }
    pthread_mutex_unlock(&lock);
    if (guard) {
        guard->has_tripped = false;
        guard->size = mapped.size;
        guard->start = mapped.data;
    }
    return guard;
}

void shrink_guard_destroy(struct shrink_guard *guard)
{
    if (!guard)
        return;
    guard->start = NULL;
    pthread_mutex_lock(&lock);
    guard->next_unused = unused_guards;
    unused_guards = guard;
    pthread_mutex_unlock(&lock);
}

bool shrink_guard_has_tripped(const struct shrink_guard *guard)
{
    return guard && guard->has_tripped;
}

unsigned shrink_guard_trips(void)
{
    return trips;
}
