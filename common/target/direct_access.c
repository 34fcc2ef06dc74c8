#include "target/direct_access.h"

#include "target/process_access.h"
#include "target/procfs.h"

#include <errno.h>

static struct error *direct_read(void *debugged, uint64_t address, void *buffer, size_t size)
{
    ssize_t count = process_read((pid_t)target_about(debugged)->pid, address, buffer, size);
    if (count < 0 && errno != EFAULT)
        return target_read(debugged, address, buffer, size);
    return count == (ssize_t)size ? NULL : error_unreadable(address);
}

// This works where we run on the thread that traces, as in gdb.
static struct error *direct_registers(void *debugged, uint64_t thread, struct registers *registers)
{
    bool was_read;
    TRY(traced_thread_registers((pid_t)thread, registers, &was_read));
    return was_read ? NULL : target_registers(debugged, thread, registers);
}

static struct error *direct_mappings(void *debugged, struct mapping_list *mappings)
{
    return proc_list_mappings(proc_living_thread((pid_t)target_about(debugged)->pid), mappings);
}

static struct error *relay_threads(void *debugged, thread_list *threads)
{
    return target_threads(debugged, threads);
}

static struct error *relay_register(void *debugged, uint64_t thread, const char *name, uint64_t *value)
{
    return target_register(debugged, thread, name, value);
}

static struct error *relay_stop(void *debugged, uint64_t *stop_id)
{
    return target_stop(debugged, stop_id);
}

static void relay_resume(void *debugged)
{
    target_resume(debugged);
}

static void relay_destroy(void *debugged)
{
    target_destroy(debugged);
}

struct error *direct_access_create(struct target *debugged, struct target **result)
{
    static const struct target_ops ops = {
        .read = direct_read,
        .list_mappings = direct_mappings,
        .list_threads = relay_threads,
        .get_register = relay_register,
        .get_registers = direct_registers,
        .stop = relay_stop,
        .resume = relay_resume,
        .destroy = relay_destroy,
    };
    struct target_info info = *target_about(debugged);
    info.for_code = debugged;
    *result = info.is_local ? NULL : debugged;
    return info.is_local ? target_create(&ops, debugged, info, result) : NULL;
}
