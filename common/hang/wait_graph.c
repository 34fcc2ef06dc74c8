#include "hang/wait_graph.h"

#include "base/cleanup.h"
#include "contracts/fields.h"
#include "hang/wait_frames.h"
#include "heap/value.h"

#include <inttypes.h>

struct error *wait_graph_note_gap(struct wait_graph *graph, struct error *error)
{
    if (!error || error_is_fatal(error))
        return error;
    CLEANUP(error_cleanup) struct error *gap = error;
    TRY(vector_make_room(&graph->gaps, sizeof(struct error *)));
    return vector_push(&graph->gaps, TAKE(gap));
}

// A thread that has just got its lock still has its record of the wait.
static struct error *add_blocker(const struct wait_graph *graph, struct waiter *waiter,
                                 struct lock_owner owner)
{
    const struct managed_thread *thread = lock_owner_find(graph->threads, owner);
    if (!lock_is_held(owner) || (thread == waiter->thread && waiter->kind != WAIT_JOIN))
        return NULL;
    if (thread && thread->own_os_id && !thread->os_id)
        return error_new(ERROR_NOT_FOUND,
                         "its lock's owner, managed thread %u, is not among the target's threads",
                         thread->id);
    struct blocker blocker = {owner};
    vector_foreach (other, &graph->waiters)
        blocker.waiter = other->thread == thread ? other : blocker.waiter;
    vector_foreach (known, &waiter->blockers) {
        if (known->owner.id == owner.id && known->owner.os_id == owner.os_id)
            return NULL;
    }
    return vector_push(&waiter->blockers, blocker);
}

// On .NET 11 a wait names only the Lock behind a monitor.
static struct error *find_monitor(struct wait_graph *graph, uint64_t lock, uint64_t *object)
{
    if (!graph->has_monitors && layout_has(&graph->runtime->layout, SyncBlock_Lock)) {
        TRY(wait_graph_note_gap(graph, sync_blocks_list(graph->runtime, &graph->blocks)));
        vector_foreach (block, &graph->blocks) {
            if (block->lock)
                TRY(map_put(&graph->monitors, block->lock, block));
        }
    }
    graph->has_monitors = true;
    const struct sync_block *block = map_get(&graph->monitors, lock);
    *object = block ? block->object : lock;
    return NULL;
}

static struct error *read_lock_wait(struct wait_graph *graph, struct waiter *waiter,
                                    const struct blocking *blocking)
{
    struct lock_state state;
    if (blocking->kind == BLOCKING_MONITOR) {
        struct sync_block block;
        TRY(sync_block_at(graph->runtime, blocking->target, &block));
        TRY(monitor_state_read(graph->runtime, &block, &state));
        waiter->object = block.object;
    } else {
        TRY(lock_state_read(graph->runtime, blocking->target, &state));
        TRY(find_monitor(graph, blocking->target, &waiter->object));
    }
    waiter->kind = waiter->object == blocking->target ? WAIT_LOCK : WAIT_MONITOR;
    waiter->time = blocking->is_timed ? TIME_LIMITED : TIME_UNLIMITED;
    return add_blocker(graph, waiter, state.owner);
}

static struct error *read_runtime_lock_wait(struct wait_graph *graph, struct waiter *waiter,
                                            const struct blocking *blocking)
{
    waiter->kind = blocking->method_table ? WAIT_CLASS_CONSTRUCTOR : WAIT_RUNTIME_LOCK;
    waiter->method_table = blocking->method_table;
    waiter->time = TIME_UNLIMITED;
    vector_foreach (thread, graph->threads) {
        if (thread->address == blocking->target)
            return add_blocker(graph, waiter, (struct lock_owner){thread->id});
    }
    return blocking->target ? error_new(ERROR_BAD_DATA, "the lock that it waits for is held by no thread")
                            : NULL;
}

static struct error *is_joined(struct runtime *runtime, uint64_t thread, uint64_t waited, bool *result)
{
    struct value value;
    struct value event = {VALUE_NULL};
    *result = thread == waited;
    TRY(value_of_object(runtime, waited, &value));
    if (*result || exact_type_is(value.type, "System.Threading.Thread"))
        return NULL;
    TRY(value_of_object(runtime, thread, &value));
    TRY(value_field(runtime, &value, "_joinEvent", &event));
    uint64_t handle = event.object;
    if (handle && handle != waited && strstr(event.type->definition, "Event"))
        TRY(object_reference_field(runtime, event.object, "_waitHandle", &handle));
    *result = handle == waited;
    return NULL;
}

static struct error *find_joined(struct wait_graph *graph, struct waiter *waiter)
{
    uint64_t waited = waiter->object;
    waiter->object = 0;
    vector_foreach (other, &graph->waiters) {
        uint64_t object;
        bool is_it = false;
        TRY(thread_object(graph->runtime, other->thread, &object));
        if (object && waited)
            TRY(is_joined(graph->runtime, object, waited, &is_it));
        if (is_it) {
            waiter->object = object;
            return add_blocker(graph, waiter, (struct lock_owner){other->thread->id});
        }
    }
    return waited ? NULL : error_new(ERROR_NOT_FOUND, "the thread that it joins was not found");
}

static struct error *find_access_blockers(struct wait_graph *graph, struct waiter *waiter)
{
    CLEANUP(vector_deinit) lock_owner_list owners = {0};
    TRY(reader_writer_blockers(graph->runtime, waiter->object, (enum access)(waiter->kind - WAIT_READ_LOCK),
                               graph->threads, &owners));
    vector_foreach (owner, &owners)
        TRY(add_blocker(graph, waiter, *owner));
    return NULL;
}

static struct error *find_waited_monitor(struct wait_graph *graph, struct waiter *waiter,
                                         const struct blocking *blocking)
{
    struct sync_block block = {0};
    uint64_t lock = 0;
    if (blocking->kind == BLOCKING_MONITOR_WAIT)
        TRY(sync_block_at(graph->runtime, blocking->target, &block));
    else if (blocking->kind == BLOCKING_CONDITION)
        TRY(object_reference_field(graph->runtime, blocking->target, "_lock", &lock));
    waiter->object = block.object;
    return lock ? find_monitor(graph, lock, &waiter->object) : NULL;
}

// A thread whose wait has timed out still has the frames of it while it waits, with no limit, for a GC to end
// or for a mutex. The runtime's own waits, those of .NET 10, are marked in the thread's state.
static struct error *confirm_unlimited(const struct wait_graph *graph, struct waiter *waiter,
                                       struct framed_wait *wait)
{
    enum native_caller caller;
    TRY(native_caller_find(graph->runtime, waiter->thread, &caller));
    bool is_marked =
        !layout_has(&graph->runtime->layout, SyncBlock_Lock) && waiter->thread->state & THREAD_IS_WAITING;
    if (waiter->kernel == KERNEL_WAITING_FOR_MUTEX || (caller == CALLER_RUNTIME && !is_marked))
        *wait = (struct framed_wait){WAIT_NATIVE};
    else if (caller == CALLER_UNKNOWN && !is_marked)
        waiter->time = TIME_UNKNOWN;
    return NULL;
}

static struct error *read_framed_wait(struct wait_graph *graph, struct waiter *waiter,
                                      const struct blocking *blocking)
{
    struct framed_wait wait;
    waiter->kind = WAIT_NATIVE;
    if (waiter->kernel != KERNEL_WAITING)
        waiter->time = waiter->kernel == KERNEL_WAITING_TIMED ? TIME_LIMITED : TIME_UNLIMITED;
    TRY(framed_wait_find(graph->runtime, waiter->thread, &waiter->stack, &wait));
    if (blocking->kind && (!wait.kind || wait.kind == WAIT_HANDLE))
        wait.kind = WAIT_MONITOR_WAIT;
    if (blocking->kind)
        waiter->time = blocking->is_timed ? TIME_LIMITED : TIME_UNLIMITED;
    else if (wait.kind && waiter->time == TIME_UNLIMITED)
        TRY(confirm_unlimited(graph, waiter, &wait));
    waiter->kind = wait.kind ? wait.kind : WAIT_NATIVE;
    waiter->object = wait.object;
    if (wait.kind == WAIT_JOIN)
        return find_joined(graph, waiter);
    if (wait.kind == WAIT_MONITOR_WAIT)
        return find_waited_monitor(graph, waiter, blocking);
    return wait_has_owner(wait.kind) ? find_access_blockers(graph, waiter) : NULL;
}

static struct error *read_wait(struct wait_graph *graph, struct waiter *waiter)
{
    struct blocking blocking;
    TRY(blocking_read(&graph->records, waiter->thread, &blocking));
    if (blocking.kind == BLOCKING_MONITOR || blocking.kind == BLOCKING_LOCK)
        return read_lock_wait(graph, waiter, &blocking);
    if (blocking.kind == BLOCKING_RUNTIME_LOCK)
        return read_runtime_lock_wait(graph, waiter, &blocking);
    return waiter->kernel == KERNEL_NOT_WAITING ? NULL : read_framed_wait(graph, waiter, &blocking);
}

static struct error *note_thread_gap(struct wait_graph *graph, const struct waiter *waiter,
                                     struct error *error)
{
    return wait_graph_note_gap(
        graph, error_context(error, "the wait of thread 0x%" PRIx64 " may be missed", waiter->thread->os_id));
}

static struct error *read_waiter(struct wait_graph *graph, struct waiter *waiter)
{
    uint64_t os_id = waiter->thread->os_id;
    TRY(stack_walk(graph->runtime, os_id, waiter->thread, 0, &waiter->stack));
    if (waiter->stack.failure)
        TRY(note_thread_gap(graph, waiter, error_copy(waiter->stack.failure)));
    TRY(note_thread_gap(
        graph, waiter,
        call_site_find(graph->runtime, &waiter->stack, &waiter->site, &waiter->runs_work_item)));
    TRY(note_thread_gap(graph, waiter, kernel_wait_read(graph->runtime, os_id, &waiter->kernel)));
    return note_thread_gap(graph, waiter, read_wait(graph, waiter));
}

// A ReaderWriterLockSlim lets no reader in while a writer waits.
static struct error *add_writers_ahead(const struct wait_graph *graph, struct waiter *reader)
{
    vector_foreach (writer, &graph->waiters) {
        if (writer->kind == WAIT_WRITE_LOCK && writer->object == reader->object)
            TRY(vector_push(&reader->blockers, (struct blocker){{writer->thread->id}, writer, true}));
    }
    return NULL;
}

struct error *wait_graph_read(struct runtime *runtime, const managed_thread_list *threads,
                              struct wait_graph *graph)
{
    graph->runtime = runtime;
    graph->threads = threads;
    TRY(blocking_reader_open(runtime, &graph->records));
    vector_foreach (thread, threads) {
        if (thread->os_id && !(thread->state & THREAD_IS_UNSTARTED))
            TRY(vector_push(&graph->waiters, (struct waiter){thread}));
    }
    vector_foreach (waiter, &graph->waiters)
        TRY(read_waiter(graph, waiter));
    vector_foreach (waiter, &graph->waiters) {
        if ((waiter->kind == WAIT_READ_LOCK || waiter->kind == WAIT_UPGRADEABLE_LOCK) &&
            !waiter->blockers.count)
            TRY(add_writers_ahead(graph, waiter));
    }
    return NULL;
}

void wait_graph_deinit(struct wait_graph *graph)
{
    vector_foreach (waiter, &graph->waiters) {
        stack_deinit(&waiter->stack);
        vector_deinit(&waiter->blockers);
    }
    vector_foreach (gap, &graph->gaps)
        error_destroy(*gap);
    vector_deinit(&graph->waiters);
    vector_deinit(&graph->gaps);
    vector_deinit(&graph->blocks);
    map_deinit(&graph->monitors);
}
