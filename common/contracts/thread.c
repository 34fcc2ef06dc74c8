#include "contracts/thread.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/thread_ids.h"

#include <inttypes.h>

// What the runtime stores as the OS id of a thread that has ended.
#define SWITCHED_OUT_ID 0xbaadf00d

enum { MAX_THREADS = 1 << 22 };

// .NET 10 also links its threads by their link fields, and keeps thrown objects behind handles.
static bool is_net10(const struct reader *in)
{
    return reader_has(in, Thread_GCHandle);
}

static uint64_t read_handle(struct reader *in, uint64_t handle)
{
    return handle ? read_pointer(in, handle) : 0;
}

struct error *thread_counts_read(struct runtime *runtime, struct thread_counts *counts)
{
    TRY(feature_require(runtime, FEATURE_THREADS));
    READER(in, runtime);
    uint64_t store = read_variable(&in, Global_ThreadStore);
    *counts = (struct thread_counts){
        .total = (uint32_t)read_field(&in, store, ThreadStore_ThreadCount),
        .unstarted = (uint32_t)read_field(&in, store, ThreadStore_UnstartedCount),
        .background = (uint32_t)read_field(&in, store, ThreadStore_BackgroundCount),
        .pending = (uint32_t)read_field(&in, store, ThreadStore_PendingCount),
        .dead = (uint32_t)read_field(&in, store, ThreadStore_DeadCount),
    };
    return reader_finish(&in);
}

static struct managed_thread read_thread(struct reader *in, uint64_t address)
{
    struct managed_thread thread = {
        .address = address,
        .os_id = read_field(in, address, Thread_OSId),
        .id = (uint32_t)read_field(in, address, Thread_Id),
        .state = (uint32_t)read_field(in, address, Thread_State),
        .is_cooperative = read_field(in, address, Thread_PreemptiveGCDisabled) & 1,
        .is_finalizer = address == read_variable(in, Global_FinalizerThread),
        .is_suspending = address == read_variable(in, Global_GCThread),
    };
    // The system may have given a dead thread's id to another.
    if (thread.os_id == SWITCHED_OUT_ID || (thread.state & (THREAD_IS_DEAD | THREAD_IS_STOPPED)))
        thread.os_id = 0;
    thread.own_os_id = thread.os_id;
    return thread;
}

static struct error *read_threads(struct runtime *runtime, managed_thread_list *threads)
{
    READER(in, runtime);
    // A set, not a chain, so that no thread is listed twice before a cycle shows.
    CLEANUP(map_deinit) struct map seen = {0};
    uint64_t link_offset = is_net10(&in) ? layout_value(&in, Thread_LinkNext) : 0;
    uint64_t link = read_field(&in, read_variable(&in, Global_ThreadStore), ThreadStore_FirstThreadLink);
    for (; link; link = read_field(&in, link - link_offset, Thread_LinkNext)) {
        if (map_get(&seen, link) || seen.count == MAX_THREADS)
            return chain_cycle_error("the list of threads", link);
        TRY(map_put(&seen, link, threads));
        struct managed_thread thread = read_thread(&in, link - link_offset);
        if (!in.error)
            TRY(vector_push(threads, thread));
    }
    return error_context(reader_finish(&in), "the list of threads is cut short");
}

struct error *managed_threads_list(struct runtime *runtime, managed_thread_list *threads)
{
    TRY(feature_require(runtime, FEATURE_THREADS));
    CLEANUP(error_cleanup) struct error *cut = read_threads(runtime, threads);
    if (cut && error_is_fatal(cut))
        return TAKE(cut);
    CLEANUP(error_cleanup) struct error *unmatched = thread_ids_translate(runtime, threads);
    return cut && !(unmatched && error_is_fatal(unmatched)) ? TAKE(cut) : TAKE(unmatched);
}

const struct managed_thread *managed_thread_find(const managed_thread_list *threads, uint64_t os_id)
{
    vector_foreach (thread, threads) {
        if (os_id && thread->os_id == os_id)
            return thread;
    }
    return NULL;
}

struct error *managed_thread_of(struct runtime *runtime, uint64_t os_id, struct managed_thread *thread)
{
    const struct managed_thread *known = map_get(&runtime->caches[CACHE_THREADS], os_id);
    if (known) {
        READER(in, runtime);
        *thread = read_thread(&in, known->address);
        thread->os_id = os_id;
        if (!in.error && thread->own_os_id == known->own_os_id)
            return NULL;
    }
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    CLEANUP(error_cleanup) struct error *error = managed_threads_list(runtime, &threads);
    const struct managed_thread *found = managed_thread_find(&threads, os_id);
    if (!found)
        return error ? TAKE(error)
                     : error_new(ERROR_NOT_FOUND, "the runtime does not know thread %" PRIu64, os_id);
    *thread = *found;
    return runtime_remember(runtime, CACHE_THREADS, os_id, found, sizeof *found, &known);
}

struct error *threads_are_suspending(struct runtime *runtime, bool *is_suspending)
{
    READER(in, runtime);
    *is_suspending = read_variable(&in, Global_GCThread) != 0;
    return reader_finish(&in);
}

struct error *thread_object(struct runtime *runtime, const struct managed_thread *thread, uint64_t *object)
{
    READER(in, runtime);
    *object = read_handle(
        &in, read_field(&in, thread->address, is_net10(&in) ? Thread_GCHandle : Thread_ExposedObject));
    return reader_finish(&in);
}

struct error *thread_allocation_range(struct runtime *runtime, const struct managed_thread *thread,
                                      uint64_t *next, uint64_t *limit)
{
    READER(in, runtime);
    uint64_t locals = thread->own_os_id ? read_field(&in, thread->address, Thread_RuntimeThreadLocals) : 0;
    uint64_t context = field_address(&in, field_address(&in, locals, RuntimeThreadLocals_AllocContext),
                                     EEAllocContext_GCAllocationContext);
    *next = locals ? read_field(&in, context, GCAllocContext_Pointer) : 0;
    *limit = locals ? read_field(&in, context, GCAllocContext_Limit) : 0;
    return reader_finish(&in);
}

static struct error *add_once(address_list *exceptions, uint64_t exception)
{
    bool is_repeat = exceptions->count && exceptions->items[exceptions->count - 1] == exception;
    return !exception || is_repeat ? NULL : vector_push(exceptions, exception);
}

struct error *thread_exceptions(struct runtime *runtime, const struct managed_thread *thread,
                                address_list *exceptions)
{
    READER(in, runtime);
    // .NET 11 sets the last thrown object only outside a throw, as for FailFast.
    uint64_t info = read_field(&in, thread->address, Thread_ExceptionTracker);
    if (is_net10(&in) || !info)
        TRY(add_once(exceptions,
                     read_handle(&in, read_field(&in, thread->address, Thread_LastThrownObject))));
    struct chain chain = {.name = "a thread's list of exceptions"};
    for (; info; info = read_field(&in, info, ExceptionInfo_PreviousNestedInfo)) {
        TRY(chain_step(&chain, info));
        uint64_t thrown = read_field(&in, info, ExceptionInfo_ThrownObject);
        TRY(add_once(exceptions, is_net10(&in) ? read_handle(&in, thrown) : thrown));
    }
    return reader_finish(&in);
}
