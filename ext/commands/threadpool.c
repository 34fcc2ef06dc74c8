#include "base/cleanup.h"
#include "commands/heap_output.h"
#include "commands/work_item_output.h"
#include "hang/thread_pool.h"
#include "heap/scalar_text.h"

#include <inttypes.h>

enum { OPTION_STAT, OPTION_ITEMS, OPTION_LOG };

static void put_count(struct writer *out, const char *key, const char *label, uint64_t count)
{
    out_number(out, key, NULL, count);
    out_line(out, "%-17s %" PRIu64, label, count);
}

static void put_counts(struct writer *out, const struct thread_pool *pool, bool has_queued_count)
{
    out_line(out, "Using the Portable thread pool.");
    out_blank_line(out);
    out_number(out, "cpu_percent", NULL, pool->cpu_percent);
    out_line(out, "%-17s %u%%", "CPU utilization:", pool->cpu_percent);
    put_count(out, "workers", "Workers Total:", pool->worker_count);
    put_count(out, "running", "Workers Running:", pool->running_count);
    // A worker counts as running from when it is asked for, which can be before it exists.
    put_count(out, "idle",
              "Workers Idle:", pool->worker_count - MIN(pool->running_count, pool->worker_count));
    put_count(out, "min_workers", "Worker Min Limit:", pool->min_workers);
    put_count(out, "max_workers", "Worker Max Limit:", pool->max_workers);
    put_count(out, "goal", "Worker Goal:", pool->goal);
    put_count(out, "blocked", "Blocked on Tasks:", pool->blocked_count);
    if (has_queued_count)
        put_count(out, "queued", "Items Queued:", pool->queued_count);
    else
        out_null(out, "queued");
}

static struct error *put_log(struct runtime *runtime, struct writer *out)
{
    CLEANUP(vector_deinit) pool_adjustment_list log = {0};
    TRY(out_tolerate(out, thread_pool_log(runtime, &log)));
    out_blank_line(out);
    out_line(out, "Hill Climbing Log:");
    out_heading(out, "%10s %-19s %12s %10s %12s", "Time", "Transition", "#New Threads", "#Samples",
                "Throughput");
    out_begin_array(out, "log");
    vector_foreach (entry, &log) {
        CLEANUP(text_deinit) struct text reason = {0};
        enum scalar_kind kind;
        TRY(out_tolerate(out, scalar_append(runtime, &entry->reason, &reason, &kind)));
        int32_t time = (int32_t)((uint32_t)entry->tick - (uint32_t)log.items[log.count - 1].tick);
        out_begin_object(out, NULL);
        out_signed(out, "time_ms", NULL, time);
        out_string(out, "transition", NULL, text_string(&reason));
        out_number(out, "goal", NULL, entry->goal);
        out_number(out, "samples", NULL, entry->sample_count);
        out_real(out, "throughput", NULL, entry->throughput, true);
        out_end(out);
        out_line(out, "%10.2f %-19s %12u %10u %12.2f", time / 1000.0, text_string(&reason), entry->goal,
                 entry->sample_count, (double)entry->throughput);
    }
    out_end(out);
    return NULL;
}

static struct error *put_table(const struct work_listing *listing, struct writer *out)
{
    static const char *const labels[] = {
        [QUEUE_HIGH_PRIORITY] = "[Global high-pri]",
        [QUEUE_GLOBAL] = "[Global]",
        [QUEUE_LOW_PRIORITY] = "[Global low-pri]",
        [QUEUE_ASSIGNABLE] = "[Global]",
        [QUEUE_LOCAL] = "[Local]",
    };
    out_blank_line(out);
    out_heading(out, "%-17s %-16s Type", "Queue", "Object");
    out_begin_array(out, "items");
    vector_foreach (item, &listing->items) {
        work_item_put(out, item);
        out_line(out, "%-17s %016" PRIx64 " %s%s%s", labels[item->queue->kind], item->address,
                 item->type ? item->type->name : item->name, item->method ? " => " : "",
                 item->method ? item->method : "");
        TRY(out_stream(out));
    }
    out_end(out);
    return NULL;
}

static struct error *run_threadpool(struct invocation *call)
{
    const char *const *options = call->option_values;
    struct writer *out = call->out;
    CLEANUP(work_listing_deinit) struct work_listing listing = {0};
    struct thread_pool pool;
    TRY(heap_runtime_open(call, &listing.reader.runtime));
    struct error *error =
        error_context(thread_pool_read(listing.reader.runtime, &pool), "cannot read the thread pool");
    bool is_whole = !error;
    TRY(pool.is_started ? out_tolerate(out, error) : error);
    out_bool(out, "started", NULL, pool.is_started);
    if (!pool.is_started) {
        out_line(out, "The process has not used the thread pool.");
        return NULL;
    }
    put_counts(out, &pool, is_whole);
    if (options[OPTION_LOG])
        TRY(put_log(listing.reader.runtime, out));
    if (options[OPTION_ITEMS] || options[OPTION_STAT])
        TRY(out_tolerate(out, work_listing_read(&listing, out)));
    if (options[OPTION_ITEMS])
        TRY(put_table(&listing, out));
    if (!options[OPTION_STAT])
        return NULL;
    out_blank_line(out);
    return work_listing_put_statistics(&listing, out);
}

const struct command threadpool_command = {
    .name = "threadpool",
    .spelling = "ThreadPool",
    .summary = "Show the thread pool's workers, limits and backlog",
    .description = "A running worker is one that has work, even if it is blocked. Items that are\n"
                   "queued while all workers run and the CPU is idle are a sign of starvation.",
    .options =
        {
            [OPTION_STAT] = {"stat", "count the queued items by what they will run", "summary"},
            [OPTION_ITEMS] = {"wi", "list the queued items"},
            [OPTION_LOG] = {"ti", "show when and why the pool changed its size", "hc"},
        },
    .examples = {"threadpool", "threadpool -ti -stat"},
    .run = run_threadpool,
};

static void put_heading(struct writer *out, const struct work_queue *queue)
{
    static const char *const headings[] = {[QUEUE_HIGH_PRIORITY] = "high priority",
                                           [QUEUE_GLOBAL] = "normal priority",
                                           [QUEUE_LOW_PRIORITY] = "low priority",
                                           [QUEUE_ASSIGNABLE] = "shared by some workers",
                                           [QUEUE_LOCAL] = "of a worker that is not known"};
    if (queue->os_id)
        out_line(out, "[OS Thread Id: 0x%" PRIx64 "]", queue->os_id);
    else
        out_line(out, "[%s]", headings[queue->kind]);
}

static struct error *put_section(const struct work_listing *listing, struct writer *out, bool is_local)
{
    const struct work_queue *last = NULL;
    out_line(out, is_local ? "local per thread work items_____________________________________"
                           : "global work item queue________________________________");
    vector_foreach (item, &listing->items) {
        if ((item->queue->kind == QUEUE_LOCAL) != is_local)
            continue;
        if (item->queue != last)
            put_heading(out, item->queue);
        last = item->queue;
        work_item_put(out, item);
        out_line(out, "0x%016" PRIX64 " %s | %s", item->address, item->is_task ? "Task" : "Work", item->name);
        TRY(out_stream(out));
    }
    out_blank_line(out);
    return NULL;
}

static struct error *run_threadpoolqueue(struct invocation *call)
{
    CLEANUP(work_listing_deinit) struct work_listing listing = {0};
    TRY(heap_runtime_open(call, &listing.reader.runtime));
    TRY(work_listing_read(&listing, call->out));
    if (!call->option_values[OPTION_STAT]) {
        out_begin_array(call->out, "items");
        TRY(put_section(&listing, call->out, false));
        TRY(put_section(&listing, call->out, true));
        out_end(call->out);
    }
    return work_listing_put_statistics(&listing, call->out);
}

const struct command threadpoolqueue_command = {
    .name = "threadpoolqueue",
    .spelling = "ThreadPoolQueue",
    .alias = "tpq",
    .summary = "List the work that waits for the thread pool",
    .description = "Shows the items of each queue, oldest first, by the method that each will run,\n"
                   "and then counts them by that.",
    .options = {[OPTION_STAT] = {"stat", "only the counts"}},
    .examples = {"threadpoolqueue", "threadpoolqueue -stat"},
    .run = run_threadpoolqueue,
};
