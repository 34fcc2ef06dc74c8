#include "profile/sample_target.h"

#include "base/cleanup.h"
#include "target/attach_refusal.h"
#include "target/process_access.h"
#include "target/procfs.h"

#include <errno.h>
#include <inttypes.h>

// How far from a copied stack an address can be and still be a part of it.
#define STACK_REACH ((uint64_t)1 << 30)

static bool is_library(const char *path, bool is_executable)
{
    return is_executable && path[0] == '/' && strncmp(path, "/memfd:", strlen("/memfd:")) != 0;
}

static struct error *track(struct sampled_process *process, const struct mapping *mapping)
{
    const struct tracked_mapping *old = address_space_next(process->space, mapping->start);
    bool is_same_file =
        old && old->inode == mapping->inode && old->start - old->offset == mapping->start - mapping->offset;
    if (old && old->start == mapping->start && old->end == mapping->end && old->inode == mapping->inode &&
        old->offset == mapping->offset && old->is_executable == mapping->is_executable)
        return NULL;
    process->has_replaced_library |=
        old && old->start < mapping->end && !is_same_file && is_library(old->path, old->is_executable);
    return address_space_map(
        process->space, &(struct tracked_mapping){mapping->start, mapping->end, PLACED_USER, mapping->path,
                                                  mapping->offset, .build_id = "", .inode = mapping->inode,
                                                  .is_executable = mapping->is_executable});
}

struct error *sampled_process_remap(struct sampled_process *process)
{
    CLEANUP(mapping_list_deinit) struct mapping_list mappings = {0};
    process->reader = proc_living_thread(process->process);
    TRY(error_unless_fatal(proc_list_mappings(process->reader, &mappings)));
    vector_foreach (mapping, &mappings.all)
        TRY(track(process, mapping));
    return NULL;
}

// The thread has run on, so the part of its stack that was not copied is not to be had.
static struct error *is_on_stack(struct sampled_process *process, uint64_t address, bool *result)
{
    uint64_t sp = process->sample->registers.values[X64_RSP];
    *result = false;
    if (address - sp + STACK_REACH > 2 * STACK_REACH)
        return NULL;
    if (!address_space_find(process->space, sp))
        TRY(sampled_process_remap(process));
    const struct tracked_mapping *stack = address_space_find(process->space, sp);
    *result = stack && address >= stack->start && address < stack->end;
    return NULL;
}

static struct error *read_process(struct sampled_process *process, uint64_t address, void *buffer,
                                  size_t size)
{
    ssize_t count = process_read(process->reader, address, buffer, size);
    if (count < 0 && errno == ESRCH) {
        process->reader = proc_living_thread(process->process);
        count = process_read(process->reader, address, buffer, size);
    }
    struct attach_facts facts;
    if (count < 0 && errno == EPERM && attach_facts_gather(process->reader, &facts))
        return attach_refusal(&facts);
    return count == (ssize_t)size ? NULL : error_unreadable(address);
}

static struct error *read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    struct sampled_process *process = context;
    if (!process->sample)
        return read_process(process, address, buffer, size);
    struct span stack = process->sample->stack;
    uint64_t offset = address - process->sample->registers.values[X64_RSP];
    if (offset < stack.size && size <= stack.size - offset) {
        memcpy(buffer, stack.data + offset, size);
        return NULL;
    }
    bool is_uncopied;
    TRY(is_on_stack(process, address, &is_uncopied));
    return is_uncopied ? error_unreadable(address) : read_process(process, address, buffer, size);
}

// Only an address that is in no known library leads here.
static struct error *list_mappings(void *context, struct mapping_list *mappings)
{
    struct sampled_process *process = context;
    TRY(proc_list_mappings(proc_living_thread(process->process), mappings));
    vector_foreach (mapping, &mappings->all)
        TRY(track(process, mapping));
    return NULL;
}

static struct error *get_register(void *context, uint64_t thread, const char *name, uint64_t *value)
{
    (void)context;
    *value = 0;
    return error_new(ERROR_NOT_FOUND, "a sample has no register %s of thread %" PRIu64, name, thread);
}

static struct error *get_registers(void *context, uint64_t thread, struct registers *registers)
{
    const struct sample *sample = ((const struct sampled_process *)context)->sample;
    if (!sample || sample->os_id != thread || !sample->registers.known)
        return error_new(ERROR_NOT_FOUND, "there is no sample of thread %" PRIu64, thread);
    *registers = sample->registers;
    return NULL;
}

static struct error *stop(void *context, uint64_t *stop_id)
{
    *stop_id = ++((struct sampled_process *)context)->stops;
    return NULL;
}

struct error *sample_target_create(struct sampled_process *process, struct target **target)
{
    static const struct target_ops ops = {.read = read_memory,
                                          .list_mappings = list_mappings,
                                          .get_register = get_register,
                                          .get_registers = get_registers,
                                          .stop = stop};
    return target_create(&ops, process,
                         (struct target_info){.pid = (uint64_t)process->process, .is_local = true}, target);
}
