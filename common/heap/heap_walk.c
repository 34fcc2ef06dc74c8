#include "heap/heap_walk.h"

#include "base/large_array.h"
#include "contracts/reader.h"
#include "heap/heap_lanes.h"

enum { BYTES_PER_WALKER = 1 << 24 };

// Walkers hold the target to change this.
struct walk {
    struct runtime *runtime;
    const struct gc_heap *heap;
    const struct heap_visitor *visitor;
    unsigned lane_count;
    size_t next_range;
    struct error *failure;
};

struct walker {
    struct walk *walk;
    struct heap_lanes lanes;
};

static bool is_wanted(const struct heap_visitor *visitor, const struct heap_range *range)
{
    return range->end > visitor->start && range->start < visitor->end;
}

// Consumes `error`, that of the ranges before. Returns whether there is work.
static bool take_ranges(struct walker *walker, struct error *error)
{
    struct walk *walk = walker->walk;
    HOLD_TARGET(walk->runtime->target);
    if (!error && walk->visitor->activity)
        error = target_progress(walk->runtime->target, walk->visitor->activity, walk->next_range,
                                walk->heap->ranges.count);
    if (walk->failure)
        error_destroy(error);
    else
        walk->failure = error;
    bool is_busy = false;
    for (struct lane *lane = walker->lanes.lanes; lane < walker->lanes.lanes + walk->lane_count; lane++) {
        for (; !lane->range && walk->next_range < walk->heap->ranges.count; walk->next_range++) {
            if (is_wanted(walk->visitor, &walk->heap->ranges.items[walk->next_range]))
                lane_begin(&walker->lanes, lane, &walk->heap->ranges.items[walk->next_range]);
        }
        is_busy |= lane->range != NULL;
    }
    return is_busy && !walk->failure;
}

static void *run_walker(void *context)
{
    struct walker *walker = context;
    for (struct error *error = NULL; take_ranges(walker, error);)
        error = heap_lanes_run(&walker->lanes);
    return NULL;
}

// Only a dump is read by our own code alone, and without copies.
static unsigned count_walkers(const struct walk *walk)
{
    if (!walk->visitor->is_parallel || !target_about(walk->runtime->target)->core_path)
        return 1;
    uint64_t bytes = 0;
    vector_foreach (range, &walk->heap->ranges)
        bytes += is_wanted(walk->visitor, range) ? range->end - range->start : 0;
    return parallel_worker_count(bytes / BYTES_PER_WALKER + 1);
}

struct error *heap_walk(struct runtime *runtime, const struct gc_heap *heap,
                        const struct heap_visitor *visitor, struct walk_report *report)
{
    READER(in, runtime);
    uint64_t mark_bits = layout_value(&in, Global_ObjectToMethodTableUnmask);
    TRY(reader_finish(&in));
    // Segments are few and large, so each is left to a thread of its own.
    bool has_lanes = visitor->is_parallel && heap->has_regions && target_about(runtime->target)->core_path;
    struct walk walk = {runtime, heap, visitor, has_lanes ? MAX_LANES : 1};
    unsigned count = count_walkers(&walk);
    LARGE_ARRAY(struct walker, walkers);
    TRY(large_array_create(&walkers, count));
    for (unsigned i = 0; i < count; i++) {
        walkers[i].walk = &walk;
        struct heap_lanes *lanes = &walkers[i].lanes;
        lanes->runtime = runtime;
        lanes->heap = heap;
        lanes->visitor = visitor;
        lanes->report = report;
        lanes->mark_bits = mark_bits;
        lanes->walker = i;
    }
    parallel_run(run_walker, walkers, sizeof *walkers, count);
    for (unsigned i = 0; i < count && !walk.failure; i++)
        walk.failure = heap_lanes_hand_over(&walkers[i].lanes);
    vector_sort(&report->damage);
    return walk.failure;
}

void walk_report_deinit(struct walk_report *report)
{
    vector_deinit(&report->damage);
}

static struct error *keep_holder(void *context, unsigned walker, const struct heap_range *range,
                                 const struct heap_object *objects, size_t count)
{
    (void)walker;
    (void)range;
    struct heap_object *wanted = context;
    const struct heap_object *before =
        wanted->type ? NULL : sorted_floor(objects, count, sizeof *objects, wanted->address);
    if (before && wanted->address < object_end(before))
        *wanted = *before;
    return NULL;
}

struct error *heap_object_at(struct runtime *runtime, const struct gc_heap *heap, uint64_t address,
                             struct heap_object *object, struct walk_report *report)
{
    *object = (struct heap_object){address};
    return heap_walk(runtime, heap, &(struct heap_visitor){keep_holder, object, false, address, address + 1},
                     report);
}
