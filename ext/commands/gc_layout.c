// The commands that show how the GC heap is laid out.
#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/heap_output.h"
#include "commands/loader_output.h"

#include <inttypes.h>

struct usage {
    uint64_t allocated;
    uint64_t free;
    uint64_t committed;
};

struct statistics {
    const struct gc_heap *heap;
    uint64_t *free_by_range;
    struct usage (*by_heap)[GENERATION_COUNT]; // and then their total
};

static void statistics_deinit(struct statistics *statistics)
{
    free(statistics->free_by_range);
    free(statistics->by_heap);
}

static struct error *count_free(void *context, unsigned walker, const struct heap_range *range,
                                const struct heap_object *objects, size_t count)
{
    (void)walker;
    struct statistics *statistics = context;
    uint64_t bytes = 0;
    for (const struct heap_object *object = objects; object < objects + count; object++)
        bytes += object->type->is_free ? object->size : 0;
    statistics->free_by_range[range - statistics->heap->ranges.items] += bytes;
    return NULL;
}

static void put_usage_table(struct writer *out, const struct statistics *statistics, const char *key,
                            size_t member)
{
    static const struct column columns[] = {
        {"heap", "Heap", -8},  {"gen0", "Gen0", -12},  {"gen1", "Gen1", -12},  {"gen2", "Gen2", -12},
        {"large", "LOH", -12}, {"pinned", "POH", -12}, {"frozen", "FRZ", -12}, {0},
    };
    uint32_t heap_count = statistics->heap->mode.heap_count;
    out_begin_table(out, key, columns);
    // Scripts can add up for themselves.
    for (uint32_t heap = 0; heap < heap_count + !out->json; heap++) {
        CLEANUP(text_deinit) struct text label = {0};
        text_printf(&label, "Heap%u", heap);
        out_begin_row(out);
        if (out->json)
            out_number(out, "heap", NULL, heap);
        else
            out_string(out, "heap", NULL, heap < heap_count ? text_string(&label) : "Total");
        for (unsigned generation = 0; generation < GENERATION_COUNT; generation++) {
            uint64_t bytes;
            memcpy(&bytes, (const char *)&statistics->by_heap[heap][generation] + member, sizeof bytes);
            out_number(out, generation_name(generation), NULL, bytes);
        }
        out_end(out);
    }
    out_end(out);
}

static struct error *run_gcheapstat(struct invocation *call)
{
    CLEANUP(heap_view_deinit) struct heap_view view = {0};
    TRY(heap_view_open(call, &view));
    const struct gc_heap *heap = view.heap;
    CLEANUP(statistics_deinit)
    struct statistics statistics = {heap, calloc(heap->ranges.count, sizeof(uint64_t)),
                                    calloc(heap->mode.heap_count + 1, sizeof *statistics.by_heap)};
    if (!statistics.free_by_range || !statistics.by_heap)
        return error_no_memory();
    TRY(heap_walk(view.runtime, heap, &(struct heap_visitor){count_free, &statistics, true, 0, UINT64_MAX},
                  &view.report));
    vector_foreach (range, &heap->ranges) {
        const uint32_t rows[] = {range->heap, heap->mode.heap_count};
        for (size_t i = 0; i < COUNT_OF(rows); i++) {
            struct usage *usage = &statistics.by_heap[rows[i]][range->generation];
            usage->allocated += range->end - range->start;
            usage->free += statistics.free_by_range[range - heap->ranges.items];
            usage->committed += range->committed_end - range->committed_start;
        }
    }
    put_usage_table(call->out, &statistics, "allocated", offsetof(struct usage, allocated));
    out_blank_line(call->out);
    out_line(call->out, "Free space:");
    put_usage_table(call->out, &statistics, "free", offsetof(struct usage, free));
    out_blank_line(call->out);
    out_line(call->out, "Committed space:");
    put_usage_table(call->out, &statistics, "committed", offsetof(struct usage, committed));
    return heap_view_put_skipped(&view);
}

const struct command gcheapstat_command = {
    .name = "gcheapstat",
    .spelling = "GCHeapStat",
    .summary = "Show the bytes in each generation of each GC heap",
    .description = "The first table has the bytes up to each region's last object, the second how\n"
                   "many of those are free space, and the third the committed bytes.",
    .examples = {"gcheapstat"},
    .run = run_gcheapstat,
};

static struct error *run_gcwhere(struct invocation *call)
{
    struct writer *out = call->out;
    uint64_t address;
    CLEANUP(heap_view_deinit) struct heap_view view = {0};
    TRY(address_parse(call->session, call->operands.items[0], &address));
    TRY(heap_view_open(call, &view));
    const struct heap_range *range = gc_heap_range_of(view.heap, address);
    if (!range)
        return error_new(ERROR_NOT_FOUND,
                         "0x%" PRIx64 " is not in the GC heap. 'eeheap -gc' lists its regions", address);
    struct heap_object object;
    const char *name = NULL;
    TRY(heap_object_at(view.runtime, view.heap, address, &object, &view.report));
    if (object.type)
        TRY(heap_view_type_name(&view, object.type, &name));
    out_address(out, "address", "Address", address);
    out_number(out, "heap", "Heap", range->heap);
    out_address(out, "region", "Segment", range->region);
    out_string(out, "generation", "Generation", generation_name(range->generation));
    out_address_or_null(out, "object", "Object", object.type ? object.address : 0);
    out_string(out, "type", "Type", name);
    if (object.type)
        out_number(out, "size", "Size", object.size);
    else
        out_null(out, "size");
    return heap_view_put_skipped(&view);
}

const struct command gcwhere_command = {
    .name = "gcwhere",
    .spelling = "GCWhere",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show the heap, region, generation and object of an address",
    .description = "The address may be anywhere inside an object.",
    .examples = {"gcwhere 7f0c4a81a4f8"},
    .run = run_gcwhere,
};

enum { OPTION_GC, OPTION_LOADER };

static void put_regions(const struct heap_view *view)
{
    static const struct column columns[] = {
        {"heap", "Heap", 4},
        {"generation", "Generation", -10},
        {"region", "segment", ADDRESS_WIDTH},
        {"start", "begin", ADDRESS_WIDTH},
        {"end", "allocated", ADDRESS_WIDTH},
        {"committed_end", "committed", ADDRESS_WIDTH},
        {"allocated", "allocated size", 14},
        {"committed", "committed size", 14},
        {0},
    };
    struct writer *out = view->out;
    const struct gc_heap *heap = view->heap;
    struct usage total = {0};
    out_string(out, "mode", NULL, heap->mode.kind == GC_SERVER ? "server" : "workstation");
    out_number(out, "heap_count", "Number of GC Heaps", heap->mode.heap_count);
    out_bool(out, "has_regions", "Regions", heap->has_regions);
    out_begin_table(out, "regions", columns);
    for (uint32_t group = 0; group < heap->mode.heap_count * GENERATION_COUNT; group++) {
        vector_foreach (range, &heap->ranges) {
            if (range->heap * GENERATION_COUNT + range->generation != group)
                continue;
            out_begin_row(out);
            out_number(out, "heap", NULL, range->heap);
            out_string(out, "generation", NULL, generation_name(range->generation));
            out_address(out, "region", NULL, range->region);
            out_address(out, "start", NULL, range->start);
            out_address(out, "end", NULL, range->end);
            out_address(out, "committed_end", NULL, range->committed_end);
            out_number(out, "allocated", NULL, range->end - range->start);
            out_number(out, "committed", NULL, range->committed_end - range->committed_start);
            out_end(out);
            total.allocated += range->end - range->start;
            total.committed += range->committed_end - range->committed_start;
        }
    }
    out_end(out);
    out_number(out, "allocated", NULL, total.allocated);
    out_number(out, "committed", NULL, total.committed);
    out_line(out, "GC Allocated Heap Size:    Size: 0x%" PRIx64 " (%" PRIu64 ") bytes.", total.allocated,
             total.allocated);
    out_line(out, "GC Committed Heap Size:    Size: 0x%" PRIx64 " (%" PRIu64 ") bytes.", total.committed,
             total.committed);
}

static struct error *run_eeheap(struct invocation *call)
{
    const char *const *options = call->option_values;
    bool shows_both = !options[OPTION_GC] == !options[OPTION_LOADER];
    if (shows_both || options[OPTION_LOADER]) {
        struct runtime *runtime;
        TRY(invocation_runtime(call, &runtime));
        TRY(loader_heaps_put(runtime, call->out));
        out_begin_object(call->out, "code");
        TRY(codeheaps_command.run(&(struct invocation){&codeheaps_command, call->session, call->out}));
        out_end(call->out);
    }
    if (shows_both)
        out_blank_line(call->out);
    if (shows_both || options[OPTION_GC]) {
        CLEANUP(heap_view_deinit) struct heap_view view = {0};
        TRY(heap_view_open(call, &view));
        out_begin_object(call->out, "gc");
        put_regions(&view);
        out_end(call->out);
    }
    return NULL;
}

const struct command eeheap_command = {
    .name = "eeheap",
    .spelling = "EEHeap",
    .summary = "List the regions of the GC heap, and the loader and code heaps",
    .description = "With segments in place of regions, a segment that holds several generations has\n"
                   "a row for each.",
    .options = {[OPTION_GC] = {"gc", "only the GC heap"},
                [OPTION_LOADER] = {"loader", "only the loader and code heaps"}},
    .examples = {"eeheap -gc", "eeheap"},
    .run = run_eeheap,
};
