#include "hang/findings.h"

#include "base/cleanup.h"
#include "base/large_array.h"
#include "contracts/finalizer_queue.h"

// A queue is long at the first figure, or at the second if its owner itself waits without a time limit.
enum { LONG_QUEUE = 8, STILL_QUEUE = 3 };

// A finalizer may well wait for a limited time, unless this many others wait for it.
enum { FINALIZER_BACKLOG = 10 };

struct inquiry {
    struct wait_graph *graph;
    struct findings *findings;
    bool has_all_threads;
    // By waiter:
    uint32_t *causes; // the number, from 1, of the finding that explains it
    uint32_t *steps;  // in a search, the waiter before it, from 1
};

static void inquiry_deinit(struct inquiry *inquiry)
{
    large_array_destroy(&inquiry->causes);
    large_array_destroy(&inquiry->steps);
}

static size_t index_of(const struct inquiry *inquiry, const struct waiter *waiter)
{
    return (size_t)(waiter - inquiry->graph->waiters.items);
}

static struct finding *newest(const struct inquiry *inquiry)
{
    return &inquiry->findings->all.items[inquiry->findings->all.count - 1];
}

static struct error *begin(const struct inquiry *inquiry, enum finding_kind kind, bool is_proved)
{
    return vector_push(&inquiry->findings->all, (struct finding){kind, is_proved});
}

static struct error *add(const struct inquiry *inquiry, waiter_list *list, const struct waiter *waiter)
{
    uint32_t *cause = &inquiry->causes[index_of(inquiry, waiter)];
    *cause = *cause ? *cause : (uint32_t)inquiry->findings->all.count;
    return vector_push(list, waiter);
}

// Breadth first, along waits that have no time limit. Gives the last waiter of a shortest cycle, or NULL.
static struct error *search_cycle(const struct inquiry *inquiry, const struct waiter *start,
                                  waiter_list *seen, const struct waiter **last)
{
    *last = NULL;
    TRY(vector_push(seen, start));
    for (size_t next = 0; next < seen->count; next++) {
        const struct waiter *waiter = seen->items[next];
        for (size_t i = 0; waiter->time != TIME_LIMITED && i < waiter->blockers.count; i++) {
            const struct waiter *owner = waiter->blockers.items[i].waiter;
            if (owner == start) {
                *last = waiter;
                return NULL;
            }
            if (!owner || inquiry->steps[index_of(inquiry, owner)])
                continue;
            inquiry->steps[index_of(inquiry, owner)] = (uint32_t)index_of(inquiry, waiter) + 1;
            TRY(vector_push(seen, owner));
        }
    }
    return NULL;
}

static struct error *add_cycle(const struct inquiry *inquiry, const struct waiter *last)
{
    TRY(begin(inquiry, FINDING_DEADLOCK, true));
    waiter_list *cycle = &newest(inquiry)->threads;
    for (size_t step = index_of(inquiry, last) + 1; step; step = inquiry->steps[step - 1]) {
        const struct waiter *waiter = &inquiry->graph->waiters.items[step - 1];
        newest(inquiry)->is_proved &= waiter->time == TIME_UNLIMITED;
        TRY(add(inquiry, cycle, waiter));
    }
    for (size_t low = 0, high = cycle->count; low + 1 < high; low++, high--) {
        const struct waiter *first = cycle->items[low];
        cycle->items[low] = cycle->items[high - 1];
        cycle->items[high - 1] = first;
    }
    return NULL;
}

static struct error *find_deadlocks(const struct inquiry *inquiry)
{
    CLEANUP(vector_deinit) waiter_list seen = {0};
    vector_foreach (start, &inquiry->graph->waiters) {
        const struct waiter *last = NULL;
        if (!inquiry->causes[index_of(inquiry, start)])
            TRY(search_cycle(inquiry, start, &seen, &last));
        if (last)
            TRY(add_cycle(inquiry, last));
        for (; seen.count; seen.count--)
            inquiry->steps[index_of(inquiry, seen.items[seen.count - 1])] = 0;
    }
    return NULL;
}

static bool has_ended_owner(const struct waiter *waiter)
{
    vector_foreach (blocker, &waiter->blockers) {
        if (!blocker->waiter)
            return true;
    }
    return false;
}

static struct error *find_abandoned_locks(const struct inquiry *inquiry)
{
    vector_foreach (first, &inquiry->graph->waiters) {
        if (inquiry->causes[index_of(inquiry, first)] || !has_ended_owner(first))
            continue;
        TRY(begin(inquiry, FINDING_ABANDONED_LOCK, inquiry->has_all_threads));
        vector_foreach (waiter, &inquiry->graph->waiters) {
            if (waiter_subject(waiter) == waiter_subject(first) && has_ended_owner(waiter))
                TRY(add(inquiry, &newest(inquiry)->threads, waiter));
        }
    }
    return NULL;
}

// A waiter with a time limit is stuck only for a while, and so are those behind it.
static struct error *find_threads_behind(const struct inquiry *inquiry)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        vector_foreach (waiter, &inquiry->graph->waiters) {
            uint32_t *cause = &inquiry->causes[index_of(inquiry, waiter)];
            for (size_t i = 0; !*cause && i < waiter->blockers.count; i++) {
                const struct waiter *owner = waiter->blockers.items[i].waiter;
                *cause = owner && owner->time != TIME_LIMITED ? inquiry->causes[index_of(inquiry, owner)] : 0;
                has_grown |= *cause != 0;
                if (*cause)
                    TRY(vector_push(&inquiry->findings->all.items[*cause - 1].behind, waiter));
            }
        }
    }
    return NULL;
}

// The runtime's own code is in cooperative mode for moments only, and so is running code. Other native code
// blocks in that mode under SuppressGCTransition.
static struct error *find_suspension(const struct inquiry *inquiry)
{
    bool is_suspending;
    TRY(threads_are_suspending(inquiry->graph->runtime, &is_suspending));
    size_t before = inquiry->findings->all.count;
    vector_foreach (waiter, &inquiry->graph->waiters) {
        enum native_caller caller;
        if (!is_suspending || !waiter->thread->is_cooperative || waiter->thread->is_suspending)
            continue;
        TRY(native_caller_find(inquiry->graph->runtime, waiter->thread, &caller));
        if (!waiter->kernel || (caller == CALLER_RUNTIME && waiter->kernel != KERNEL_WAITING_FOR_CONDITION)) {
            TRY(vector_push(&inquiry->findings->running, waiter));
            continue;
        }
        if (inquiry->findings->all.count == before)
            TRY(begin(inquiry, FINDING_GC_SUSPENSION, false));
        newest(inquiry)->is_proved |= caller == CALLER_FOREIGN;
        TRY(add(inquiry, &newest(inquiry)->threads, waiter));
    }
    vector_foreach (waiter, &inquiry->graph->waiters) {
        if (inquiry->findings->all.count > before && waiter->thread->is_suspending)
            TRY(add(inquiry, &newest(inquiry)->behind, waiter));
    }
    return NULL;
}

static bool is_blocked_worker(const struct waiter *waiter)
{
    const struct waiter *owner = waiter->blockers.count ? waiter->blockers.items->waiter : NULL;
    return waiter->runs_work_item && ((waiter->kind >= WAIT_MONITOR_WAIT && waiter->kind <= WAIT_HANDLE) ||
                                      (owner && owner->kind == WAIT_TASK));
}

static struct error *find_starvation(const struct inquiry *inquiry)
{
    uint32_t blocked = 0;
    vector_foreach (waiter, &inquiry->graph->waiters)
        blocked += is_blocked_worker(waiter);
    struct thread_pool *pool = &inquiry->findings->pool;
    if (blocked)
        TRY(error_context(thread_pool_read(inquiry->graph->runtime, pool),
                          "cannot tell whether the pool starves"));
    if (!pool->queued_count || blocked < MIN(2, pool->max_workers) || 2 * blocked <= pool->running_count)
        return NULL;
    TRY(begin(inquiry, FINDING_STARVATION, false));
    vector_foreach (waiter, &inquiry->graph->waiters) {
        if (is_blocked_worker(waiter))
            TRY(vector_push(&newest(inquiry)->threads, waiter));
    }
    return NULL;
}

static struct error *find_blocked_finalizer(const struct inquiry *inquiry)
{
    vector_foreach (waiter, &inquiry->graph->waiters) {
        if (!waiter->thread->is_finalizer || !waiter->kind || (waiter->kind == WAIT_NATIVE && !waiter->site))
            continue;
        CLEANUP(vector_deinit) finalizer_segment_list segments = {0};
        uint64_t *pending = &inquiry->findings->pending_finalizers;
        TRY(wait_graph_note_gap(inquiry->graph, finalizer_queue_list(inquiry->graph->runtime, &segments)));
        vector_foreach (segment, &segments)
            *pending += segment->is_ready ? (segment->end - segment->start) / STACK_WORD : 0;
        if (waiter->time == TIME_LIMITED && *pending < FINALIZER_BACKLOG)
            continue;
        uint32_t cause = inquiry->causes[index_of(inquiry, waiter)];
        TRY(begin(inquiry, FINDING_FINALIZER,
                  cause && inquiry->findings->all.items[cause - 1].is_proved &&
                      waiter->time == TIME_UNLIMITED));
        TRY(vector_push(&newest(inquiry)->threads, waiter));
    }
    return NULL;
}

static bool is_queued_behind(const struct inquiry *inquiry, const struct waiter *waiter,
                             const struct waiter *owner)
{
    vector_foreach (blocker, &waiter->blockers) {
        if (blocker->waiter == owner)
            return !inquiry->causes[index_of(inquiry, waiter)];
    }
    return false;
}

// Which thread would finish a task is not recorded, but a worker that waits for the task's waiter is likely
// to.
static struct error *find_task_cycles(const struct inquiry *inquiry)
{
    vector_foreach (owner, &inquiry->graph->waiters) {
        size_t before = inquiry->findings->all.count;
        if (owner->kind != WAIT_TASK || owner->time != TIME_UNLIMITED)
            continue;
        vector_foreach (worker, &inquiry->graph->waiters) {
            if (!worker->runs_work_item || worker->time != TIME_UNLIMITED ||
                !is_queued_behind(inquiry, worker, owner))
                continue;
            if (inquiry->findings->all.count == before) {
                TRY(begin(inquiry, FINDING_TASK_CYCLE, false));
                TRY(add(inquiry, &newest(inquiry)->threads, owner));
            }
            TRY(add(inquiry, &newest(inquiry)->behind, worker));
        }
    }
    return NULL;
}

static struct error *find_queues(const struct inquiry *inquiry)
{
    uint32_t *lengths = inquiry->steps;
    vector_foreach (waiter, &inquiry->graph->waiters) {
        for (size_t i = 0; !inquiry->causes[index_of(inquiry, waiter)] && i < waiter->blockers.count; i++) {
            if (waiter->blockers.items[i].waiter)
                lengths[index_of(inquiry, waiter->blockers.items[i].waiter)]++;
        }
    }
    vector_foreach (owner, &inquiry->graph->waiters) {
        // A native wait may be the runtime's, for the end of a GC.
        bool is_still =
            owner->kind >= WAIT_MONITOR_WAIT && owner->kind != WAIT_NATIVE && owner->time == TIME_UNLIMITED;
        if (lengths[index_of(inquiry, owner)] < (is_still ? STILL_QUEUE : LONG_QUEUE))
            continue;
        TRY(begin(inquiry, FINDING_QUEUE, false));
        TRY(vector_push(&newest(inquiry)->threads, owner));
        vector_foreach (waiter, &inquiry->graph->waiters) {
            if (is_queued_behind(inquiry, waiter, owner))
                TRY(vector_push(&newest(inquiry)->behind, waiter));
        }
    }
    return NULL;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    if (a->is_proved != b->is_proved || a->kind != b->kind)
        return a->is_proved != b->is_proved ? b->is_proved - a->is_proved : (int)a->kind - (int)b->kind;
    size_t a_count = a->threads.count + a->behind.count;
    size_t b_count = b->threads.count + b->behind.count;
    if (a_count != b_count)
        return a_count > b_count ? -1 : 1;
    return (a->threads.items[0] > b->threads.items[0]) - (a->threads.items[0] < b->threads.items[0]);
}

struct error *findings_make(struct wait_graph *graph, bool has_all_threads, struct findings *findings)
{
    static struct error *(*const searches[])(const struct inquiry *) = {
        find_deadlocks,  find_abandoned_locks,   find_threads_behind, find_suspension,
        find_starvation, find_blocked_finalizer, find_task_cycles,    find_queues,
    };
    CLEANUP(inquiry_deinit) struct inquiry inquiry = {graph, findings, has_all_threads};
    TRY(large_array_create(&inquiry.causes, graph->waiters.count));
    TRY(large_array_create(&inquiry.steps, graph->waiters.count));
    for (size_t i = 0; i < COUNT_OF(searches); i++)
        TRY(wait_graph_note_gap(graph, searches[i](&inquiry)));
    if (findings->all.count)
        qsort(findings->all.items, findings->all.count, sizeof *findings->all.items, compare_findings);
    return NULL;
}

void findings_deinit(struct findings *findings)
{
    vector_foreach (finding, &findings->all) {
        vector_deinit(&finding->threads);
        vector_deinit(&finding->behind);
    }
    vector_deinit(&findings->all);
    vector_deinit(&findings->running);
}
