#include "hang/thread_pool.h"

#include "base/cleanup.h"
#include "hang/core_library.h"
#include "hang/work_queues.h"

#define POOL_TYPE "System.Threading.PortableThreadPool"

// The three counts share one word, so that they change together.
enum { RUNNING_SHIFT = 0, EXISTING_SHIFT = 16, GOAL_SHIFT = 32, COUNT_MASK = 0x7fff };

static struct error *read_count(struct runtime *runtime, const struct value *owner, const char *name,
                                uint32_t *count)
{
    int64_t number = 0;
    TRY(value_integer_field(runtime, owner, name, &number));
    *count = (uint32_t)MAX(number, 0);
    return NULL;
}

static struct error *read_workers(struct runtime *runtime, const struct value *instance,
                                  struct thread_pool *pool)
{
    struct value separated;
    struct value counts;
    int64_t word = 0;
    TRY(value_field(runtime, instance, "_separated", &separated));
    TRY(value_field(runtime, &separated, "counts", &counts));
    TRY(value_integer_field(runtime, &counts, "_data", &word));
    pool->running_count = (uint64_t)word >> RUNNING_SHIFT & COUNT_MASK;
    pool->worker_count = (uint64_t)word >> EXISTING_SHIFT & COUNT_MASK;
    pool->goal = (uint64_t)word >> GOAL_SHIFT & COUNT_MASK;
    TRY(read_count(runtime, instance, "_minThreads", &pool->min_workers));
    TRY(read_count(runtime, instance, "_maxThreads", &pool->max_workers));
    TRY(read_count(runtime, instance, "_numBlockedThreads", &pool->blocked_count));
    return read_count(runtime, instance, "_cpuUtilization", &pool->cpu_percent);
}

struct error *thread_pool_read(struct runtime *runtime, struct thread_pool *pool)
{
    *pool = (struct thread_pool){0};
    struct value instance;
    TRY(core_static(runtime, POOL_TYPE, "ThreadPoolInstance", NULL, &instance));
    if (!instance.object)
        return NULL;
    TRY(read_workers(runtime, &instance, pool));
    pool->is_started = true;
    CLEANUP(vector_deinit) work_queue_list queues = {0};
    TRY(work_queues_list(runtime, &queues));
    vector_foreach (queue, &queues)
        TRY(work_queue_read(runtime, queue, &pool->queued_count, NULL));
    return NULL;
}

static struct error *add_adjustment(struct runtime *runtime, const struct value *entry,
                                    pool_adjustment_list *log)
{
    struct pool_adjustment adjustment = {0};
    struct value mean;
    int64_t tick = 0;
    TRY(value_integer_field(runtime, entry, "tickCount", &tick));
    TRY(value_field(runtime, entry, "stateOrTransition", &adjustment.reason));
    TRY(read_count(runtime, entry, "newControlSetting", &adjustment.goal));
    TRY(read_count(runtime, entry, "lastHistoryCount", &adjustment.sample_count));
    TRY(value_field(runtime, entry, "lastHistoryMean", &mean));
    uint32_t bits = (uint32_t)mean.bits;
    memcpy(&adjustment.throughput, &bits, sizeof bits);
    adjustment.tick = (int32_t)tick;
    return vector_push(log, adjustment);
}

struct error *thread_pool_log(struct runtime *runtime, pool_adjustment_list *log)
{
    struct value climber;
    struct value array;
    uint32_t start = 0;
    uint32_t size = 0;
    TRY(core_static(runtime, POOL_TYPE "+HillClimbing", "ThreadPoolHillClimber", NULL, &climber));
    if (!climber.object)
        return NULL;
    CLEANUP(collection_deinit) struct collection entries = {0};
    TRY(value_field(runtime, &climber, "_log", &array));
    TRY(array_open(runtime, &array, &entries));
    TRY(read_count(runtime, &climber, "_logStart", &start));
    TRY(read_count(runtime, &climber, "_logSize", &size));
    if (size > entries.count || start >= entries.count)
        return error_new(ERROR_BAD_DATA, "the hill-climbing log is damaged: its ends do not fit its array");
    for (uint64_t i = 0; i < size; i++) {
        struct value entry;
        TRY(array_item(&entries, (start + i) % entries.count, &entry));
        TRY(add_adjustment(runtime, &entry, log));
    }
    return NULL;
}
