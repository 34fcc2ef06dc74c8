#include "target/direct_access.h"

#include "target/procfs.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { REGISTER_BLOCK_SIZE = 512 };

static struct error *direct_read(void *debugged, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the other process's.
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv((pid_t)target_about(debugged)->pid, &local, 1, &remote, 1, 0);
    if (count < 0 && errno != EFAULT)
        return target_read(debugged, address, buffer, size);
    return count == (ssize_t)size ? NULL : error_unreadable(address);
}

// This works where we run on the thread that traces, as in gdb.
static struct error *direct_registers(void *debugged, uint64_t thread, struct registers *registers)
{
    uint8_t bytes[REGISTER_BLOCK_SIZE];
    struct iovec block = {bytes, sizeof bytes};
    if (ptrace(PTRACE_GETREGSET, (pid_t)thread, (unsigned long)NT_PRSTATUS, &block) != 0)
        return target_registers(debugged, thread, registers);
    return registers_from_blocks(&(struct register_blocks){EM_X86_64, {bytes, block.iov_len}}, registers);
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
