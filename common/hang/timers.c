#include "hang/timers.h"

#include "base/chain.h"
#include "base/first_error.h"
#include "contracts/reader.h"
#include "hang/core_library.h"

// What it refers to is not looked at, so that damage there does not hide the timers that follow.
static struct error *read_reference(struct runtime *runtime, const struct value *owner, const char *name,
                                    uint64_t *reference)
{
    struct place place = {0};
    TRY(field_place(runtime, owner, name, &place));
    READER(in, runtime);
    *reference = read_pointer(&in, place.address);
    return reader_finish(&in);
}

static struct error *read_timer(struct runtime *runtime, const struct value *value, struct timer *timer)
{
    int64_t due = 0;
    int64_t period = 0;
    TRY(value_integer_field(runtime, value, "_dueTime", &due));
    TRY(value_integer_field(runtime, value, "_period", &period));
    TRY(value_integer_field(runtime, value, "_startTicks", &timer->start));
    timer->due = (uint32_t)due;
    timer->period = (uint32_t)period;
    TRY(read_reference(runtime, value, "_timerCallback", &timer->callback));
    return read_reference(runtime, value, "_state", &timer->state);
}

static struct error *add_list(const struct collection *queues, uint64_t index, bool is_short,
                              timer_list *timers)
{
    struct runtime *runtime = queues->runtime;
    CLEANUP(map_deinit) struct map seen = {0};
    struct value queue;
    struct value next;
    TRY(array_item(queues, index, &queue));
    TRY(value_field(runtime, &queue, is_short ? "_shortTimers" : "_longTimers", &next));
    while (next.object) {
        struct value value = next;
        struct timer timer = {value.object, is_short};
        if (map_get(&seen, value.object))
            return chain_cycle_error("a list of timers", value.object);
        TRY(map_put(&seen, value.object, &seen));
        TRY(read_timer(runtime, &value, &timer));
        TRY(vector_push(timers, timer));
        TRY(value_field(runtime, &value, "_next", &next));
    }
    return NULL;
}

struct error *timers_list(struct runtime *runtime, timer_list *timers)
{
    struct value array;
    CLEANUP(collection_deinit) struct collection queues = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(core_static(runtime, "System.Threading.TimerQueue", "<Instances>k__BackingField", NULL, &array));
    TRY(array_open(runtime, &array, &queues));
    for (uint64_t i = 0; i < queues.count; i++) {
        TRY(first_error_keep(&first, add_list(&queues, i, true, timers)));
        TRY(first_error_keep(&first, add_list(&queues, i, false, timers)));
    }
    return TAKE(first);
}
