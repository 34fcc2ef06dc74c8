#include "target/live_process.h"

#include "base/cleanup.h"
#include "target/process_access.h"
#include "target/procfs.h"
#include "target/thread_hold.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#else
#define HOST_MACHINE EM_NONE
#endif

struct live_process {
    pid_t pid;
    pid_t current; // a living thread; memory is read through it, since the main thread may have exited
    uint64_t stops;
    struct thread_hold **hold;
    struct thread_hold *own_hold; // unless the caller keeps it
};

static struct error *exited_error(const struct live_process *process)
{
    return error_new(ERROR_NO_TARGET,
                     "process %d exited while it was being read. To see why it ends, run it with "
                     "DOTNET_DbgEnableMiniDump=1, or look for the OOM killer in the kernel's log",
                     process->pid);
}

static const struct held_thread *find_held(const struct live_process *process, uint64_t id)
{
    vector_foreach (thread, thread_hold_threads(*process->hold)) {
        if (thread->state != THREAD_GONE && (!id || (uint64_t)thread->id == id))
            return thread;
    }
    return NULL;
}

static struct error *live_stop(void *context, uint64_t *stop_id)
{
    struct live_process *process = context;
    *stop_id = process->stops;
    if (*process->hold)
        return NULL;
    enum hold_span span = process->hold == &process->own_hold ? HOLD_BRIEF : HOLD_KEPT;
    TRY(thread_hold_create(process->pid, span, process->hold));
    if (!find_held(process, (uint64_t)process->current))
        process->current = find_held(process, 0)->id;
    *stop_id = ++process->stops;
    return NULL;
}

static void live_resume(void *context)
{
    struct live_process *process = context;
    thread_hold_destroy(TAKE(process->own_hold));
}

static struct error *live_read(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct live_process *process = context;
    for (size_t done = 0; done < size;) {
        ssize_t count = process_read(process->current, address + done, (char *)buffer + done, size - done);
        if (count < 0 && errno == ESRCH)
            return exited_error(process);
        if (count < 0 && (errno == EPERM || errno == ENOSYS))
            return error_new(
                ERROR_PERMISSION,
                "process_vm_readv is refused for process %d, though ptrace is not. Allow it in the "
                "seccomp profile, or use 'clrlens gdb'",
                process->pid);
        if (count < 0 && errno != EFAULT)
            return error_new(ERROR_SYSTEM, "cannot read the memory of process %d: %s", process->pid,
                             strerror(errno));
        if (count <= 0)
            return error_unreadable(address + done);
        done += (size_t)count;
    }
    return NULL;
}

static struct error *live_list_mappings(void *context, struct mapping_list *mappings)
{
    const struct live_process *process = context;
    CLEANUP(error_cleanup) struct error *error = proc_list_mappings(process->current, mappings);
    // The list just ends if the process does.
    uint8_t byte;
    CLEANUP(error_cleanup) struct error *probe = live_read(context, 0, &byte, sizeof byte);
    return probe && probe->code != ERROR_UNREADABLE ? TAKE(probe) : TAKE(error);
}

static struct error *live_list_threads(void *context, thread_list *threads)
{
    const struct live_process *process = context;
    TRY(vector_push(threads, (uint64_t)process->current));
    vector_foreach (thread, thread_hold_threads(*process->hold)) {
        if (thread->state != THREAD_GONE && thread->id != process->current)
            TRY(vector_push(threads, (uint64_t)thread->id));
    }
    return NULL;
}

static struct error *find_registers(const struct live_process *process, uint64_t id,
                                    struct register_blocks *blocks)
{
    const struct held_thread *thread = find_held(process, id);
    if (!thread)
        return error_new(ERROR_NOT_FOUND, "the process has no thread %" PRIu64, id);
    if (thread->state == THREAD_STUCK)
        return proc_stuck_error(thread->id);
    *blocks = (struct register_blocks){HOST_MACHINE,
                                       {(const uint8_t *)thread->general.words, thread->general.size},
                                       {(const uint8_t *)thread->floating.words, thread->floating.size}};
    return NULL;
}

static struct error *live_get_register(void *context, uint64_t id, const char *name, uint64_t *value)
{
    struct register_blocks blocks;
    TRY(find_registers(context, id, &blocks));
    return register_from_blocks(&blocks, name, value);
}

static struct error *live_get_registers(void *context, uint64_t id, struct registers *registers)
{
    struct register_blocks blocks;
    TRY(find_registers(context, id, &blocks));
    return registers_from_blocks(&blocks, registers);
}

static const struct target_ops live_ops = {
    .read = live_read,
    .list_mappings = live_list_mappings,
    .list_threads = live_list_threads,
    .get_register = live_get_register,
    .get_registers = live_get_registers,
    .stop = live_stop,
    .resume = live_resume,
    .destroy = free,
};

struct error *live_process_open(pid_t id, struct target **result)
{
    return live_process_open_keeping(id, NULL, result);
}

struct error *live_process_open_keeping(pid_t id, struct thread_hold **hold, struct target **result)
{
    struct proc_status status;
    if (!proc_read_status(id, &status))
        return proc_gone_error(id);
    struct live_process *process = calloc(1, sizeof *process);
    if (!process)
        return error_no_memory();
    process->pid = status.process;
    process->current = id;
    process->hold = hold ? hold : &process->own_hold;
    struct target_info info = {.pid = (uint64_t)status.process, .is_local = true};
    return target_create(&live_ops, process, info, result);
}
