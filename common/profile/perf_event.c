#include "profile/perf_event.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <strings.h>
#include <sys/syscall.h>

static const struct event_kind kinds[] = {
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, SECOND, true},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, SECOND, true},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 100000},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 3000000000},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 3000000000},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 10000000},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 10000000},
};

struct error *event_kind_find(const char *name, const struct event_kind **kind)
{
    CLEANUP(text_deinit) struct text names = {0};
    for (*kind = kinds; *kind < kinds + COUNT_OF(kinds); ++*kind) {
        if (strcasecmp((*kind)->name, name) == 0)
            return NULL;
        text_printf(&names, "%s%s", names.length ? ", " : "", (*kind)->name);
    }
    return error_new(ERROR_USAGE, "there is no event '%s'. Take one of %s", name, text_string(&names));
}

int perf_event_open(struct perf_event_attr *attributes, pid_t thread, int cpu)
{
    attributes->size = sizeof *attributes;
    return (int)syscall(SYS_perf_event_open, attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct error *perf_event_error(const struct event_kind *kind, int number)
{
    if (number == EACCES || number == EPERM || number == ENOSYS)
        return error_new(
            ERROR_PERMISSION,
            "perf events are denied (%s). They need kernel.perf_event_paranoid at 2 or less, or CAP_PERFMON, "
            "and in a container a seccomp profile that allows perf_event_open",
            strerror(number));
    if (kind->type == PERF_TYPE_HARDWARE && (number == ENOENT || number == EOPNOTSUPP || number == ENODEV))
        return error_new(
            ERROR_UNSUPPORTED,
            "this machine has no counter of %s that can be sampled; many virtual machines have none. "
            "Leave out -event to sample by cpu-clock",
            kind->name);
    if (number == EMFILE || number == ENFILE)
        return error_new(
            ERROR_SYSTEM,
            "sampling needs a file descriptor for each thread and CPU. Raise 'ulimit -n', or use -wall");
    return error_new(ERROR_SYSTEM, "cannot sample by %s: %s. Try -wall", kind->name, strerror(number));
}
