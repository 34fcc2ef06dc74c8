#include "contracts/gc_heap.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "contracts/thread.h"

#include <inttypes.h>

enum { REGION_IS_FROZEN = 0x1, MAX_HEAPS = 1 << 12, PAGE_SIZE = 4096, LARGEST_PAGE_SIZE = 64 << 10 };

// The GC leaves room for a free object after each allocation context.
enum { MIN_OBJECT_WORDS = 3 };

// Where one heap's variables are, however the runtime tells.
struct heap_variables {
    uint64_t generations;
    uint64_t ephemeral_region;
    uint64_t allocation_end; // of that region, which does not keep its own up to date
};

struct generation_layout {
    uint64_t size;
    uint64_t context;
    uint64_t first_region;
    uint64_t start; // with segments
};

struct builder {
    struct reader *in;
    struct gc_heap heap;
    struct generation_layout layout;
};

static void builder_deinit(struct builder *builder)
{
    vector_deinit(&builder->heap.ranges);
    vector_deinit(&builder->heap.gaps);
}

static uint64_t variable_address(const struct builder *builder, enum layout_entry dac_field,
                                 enum layout_entry global)
{
    uint64_t variables = builder->heap.mode.dac_variables;
    return variables ? read_field(builder->in, variables, dac_field) : layout_value(builder->in, global);
}

// .NET 10's tables of offsets are constants of the GC's image, which a dump may leave out.
static uint64_t field_offset(const struct builder *builder, enum layout_entry table,
                             enum layout_entry in_table, enum layout_entry published)
{
    struct reader *in = builder->in;
    uint64_t variables = builder->heap.mode.dac_variables;
    if (!variables)
        return layout_value(in, published);
    return read_constant(in, field_address(in, read_field(in, variables, table), in_table), sizeof(uint32_t));
}

static void read_flavour(struct builder *builder)
{
    struct reader *in = builder->in;
    struct gc_heap *heap = &builder->heap;
    uint64_t variables = heap->mode.dac_variables;
    const enum layout_entry table = GcDacVars_GenerationFieldOffsets;
    // With regions a generation has no start. The GC's own flag for them is a variable that a dump can lack.
    heap->has_regions = variables ? field_offset(builder, table, GenerationFieldOffsets_AllocationStart,
                                                 Generation_AllocationStart) == UINT32_MAX
                                  : !reader_has(in, Generation_AllocationStart);
    uint64_t invalid_count =
        variable_address(builder, GcDacVars_StructureInvalidCount, Global_StructureInvalidCount);
    heap->is_collecting = read_uint(in, invalid_count, sizeof(uint32_t)) != 0;
    builder->layout = (struct generation_layout){
        .size = variables ? read_field(in, variables, GcDacVars_GenerationSize)
                          : layout_value(in, SizeOf_Generation),
        .context = field_offset(builder, table, GenerationFieldOffsets_AllocationContext,
                                Generation_AllocationContext),
        .first_region =
            field_offset(builder, table, GenerationFieldOffsets_StartSegment, Generation_StartSegment),
        .start = heap->has_regions ? 0
                                   : field_offset(builder, table, GenerationFieldOffsets_AllocationStart,
                                                  Generation_AllocationStart),
    };
}

static uint64_t server_heap(const struct builder *builder, uint32_t index)
{
    struct reader *in = builder->in;
    return read_element(in, read_pointer(in, variable_address(builder, GcDacVars_Heaps, Global_Heaps)),
                        index);
}

static struct heap_variables read_variables(const struct builder *builder, uint32_t index)
{
    struct reader *in = builder->in;
    if (builder->heap.mode.kind == GC_WORKSTATION) {
        return (struct heap_variables){
            variable_address(builder, GcDacVars_GenerationTable, Global_GCHeapGenerationTable),
            read_pointer(in, variable_address(builder, GcDacVars_EphemeralHeapSegment,
                                              Global_GCHeapEphemeralHeapSegment)),
            read_pointer(in,
                         variable_address(builder, GcDacVars_AllocAllocated, Global_GCHeapAllocAllocated)),
        };
    }
    const enum layout_entry table = GcDacVars_HeapFieldOffsets;
    uint64_t heap = server_heap(builder, index);
    return (struct heap_variables){
        heap + field_offset(builder, table, HeapFieldOffsets_GenerationTable, GCHeap_GenerationTable),
        read_pointer(in, heap + field_offset(builder, table, HeapFieldOffsets_EphemeralHeapSegment,
                                             GCHeap_EphemeralHeapSegment)),
        read_pointer(
            in, heap + field_offset(builder, table, HeapFieldOffsets_AllocAllocated, GCHeap_AllocAllocated)),
    };
}

// The two young generations are the end of one of the oldest one's segments.
static struct error *add_ephemeral_segment(struct builder *builder, const struct heap_variables *variables,
                                           struct heap_range range)
{
    for (unsigned generation = GENERATION_0; generation < GENERATION_2; generation++) {
        struct heap_range young = range;
        young.generation = generation;
        young.start = young.committed_start = read_pointer(
            builder->in, variables->generations + generation * builder->layout.size + builder->layout.start);
        TRY(reader_finish(builder->in));
        if (young.start < range.start || young.start > range.end)
            return error_new(ERROR_BAD_DATA, "generation %u begins outside its segment", generation);
        TRY(vector_push(&builder->heap.ranges, young));
        range.end = range.committed_end = young.start;
    }
    return vector_push(&builder->heap.ranges, range);
}

static struct error *add_generation(struct builder *builder, const struct heap_variables *variables,
                                    uint32_t index, enum generation generation)
{
    struct reader *in = builder->in;
    struct chain chain = {.name = "a generation's list of regions"};
    uint64_t region = read_pointer(in, variables->generations + generation * builder->layout.size +
                                           builder->layout.first_region);
    for (; region; region = read_field(in, region, HeapSegment_Next)) {
        TRY(chain_step(&chain, region));
        bool is_ephemeral = region == variables->ephemeral_region;
        struct heap_range range = {
            .start = read_field(in, region, HeapSegment_Mem),
            .end = is_ephemeral ? variables->allocation_end : read_field(in, region, HeapSegment_Allocated),
            .committed_end = read_field(in, region, HeapSegment_Committed),
            .region = region,
            .heap = index,
            .generation =
                read_field(in, region, HeapSegment_Flags) & REGION_IS_FROZEN ? GENERATION_FROZEN : generation,
        };
        // A segment begins with a page for its own header.
        bool has_header = !builder->heap.has_regions && range.generation != GENERATION_FROZEN &&
                          range.start - region <= LARGEST_PAGE_SIZE;
        range.committed_start = has_header ? region : range.start - range.start % PAGE_SIZE;
        uint64_t reserved_end = read_field(in, region, HeapSegment_Reserved);
        TRY(reader_finish(in));
        if (!range.start || range.start % pointer_size(in) || range.start > range.end ||
            range.end > range.committed_end || range.committed_end > reserved_end)
            return error_new(ERROR_BAD_DATA, "the region at 0x%" PRIx64 " is damaged", region);
        TRY(is_ephemeral && !builder->heap.has_regions ? add_ephemeral_segment(builder, variables, range)
                                                       : vector_push(&builder->heap.ranges, range));
    }
    return reader_finish(in);
}

static struct error *add_gap(struct builder *builder, uint64_t next, uint64_t limit)
{
    if (next > limit)
        return error_new(ERROR_BAD_DATA, "the allocation context at 0x%" PRIx64 " is damaged", next);
    struct heap_gap gap = {next, limit + MIN_OBJECT_WORDS * pointer_size(builder->in)};
    return next ? vector_push(&builder->heap.gaps, gap) : NULL;
}

// Consumes `error`. The first is kept.
static struct error *note_damage(struct builder *builder, struct error *error)
{
    if (!error || builder->heap.damage || error_is_fatal(error))
        return error_unless_fatal(error);
    builder->heap.damage = arena_string(&builder->in->runtime->arena, error->message);
    error_destroy(error);
    return builder->heap.damage ? NULL : error_no_memory();
}

static struct error *add_heap(struct builder *builder, uint32_t index)
{
    struct reader *in = builder->in;
    struct heap_variables variables = read_variables(builder, index);
    uint64_t context = variables.generations + builder->layout.context;
    uint64_t next = read_field(in, context, GCAllocContext_Pointer);
    uint64_t limit = read_field(in, context, GCAllocContext_Limit);
    TRY(reader_finish(in));
    for (unsigned generation = builder->heap.has_regions ? GENERATION_0 : GENERATION_2;
         generation <= GENERATION_PINNED; generation++)
        TRY(note_damage(builder, add_generation(builder, &variables, index, generation)));
    return add_gap(builder, next, limit);
}

static struct error *add_thread_gaps(struct builder *builder)
{
    struct runtime *runtime = builder->in->runtime;
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(note_damage(builder, managed_threads_list(runtime, &threads)));
    vector_foreach (thread, &threads) {
        uint64_t next;
        uint64_t limit;
        struct error *error = thread_allocation_range(runtime, thread, &next, &limit);
        TRY(note_damage(builder, error ? error : add_gap(builder, next, limit)));
    }
    vector_sort(&builder->heap.gaps);
    return NULL;
}

// During a GC a region can be on two lists, and a cycle repeats some before it shows.
static struct error *drop_overlaps(struct builder *builder)
{
    struct gc_heap *heap = &builder->heap;
    // An empty range sorts before another at the same address.
    vector_foreach (range, &heap->ranges)
        range->start += range->end > range->start;
    vector_sort(&heap->ranges);
    size_t kept = 0;
    vector_foreach (range, &heap->ranges) {
        range->start -= range->start % 2;
        if (!kept || range->start >= heap->ranges.items[kept - 1].end)
            heap->ranges.items[kept++] = *range;
    }
    bool has_overlaps = kept < heap->ranges.count;
    heap->ranges.count = kept;
    return has_overlaps ? error_new(ERROR_BAD_DATA, "some regions overlap") : NULL;
}

static struct error *build(struct builder *builder)
{
    TRY(gc_mode_read(builder->in->runtime, &builder->heap.mode));
    read_flavour(builder);
    TRY(reader_finish(builder->in));
    if (!builder->heap.mode.heap_count || builder->heap.mode.heap_count > MAX_HEAPS)
        return error_new(ERROR_BAD_DATA, "the GC claims %u heaps", builder->heap.mode.heap_count);
    for (uint32_t index = 0; index < builder->heap.mode.heap_count; index++)
        TRY(note_damage(builder, add_heap(builder, index)));
    if (!builder->heap.ranges.count)
        return error_new(ERROR_BAD_DATA, "none of the GC's regions can be read: %s",
                         builder->heap.damage ? builder->heap.damage : "it lists none");
    TRY(note_damage(builder, drop_overlaps(builder)));
    return add_thread_gaps(builder);
}

static struct error *read_once(struct runtime *runtime, const struct gc_heap **result)
{
    *result = map_get(&runtime->caches[CACHE_GC_HEAP], 0);
    if (*result)
        return NULL;
    READER(in, runtime);
    CLEANUP(builder_deinit) struct builder builder = {&in};
    TRY(build(&builder));
    struct gc_heap kept = builder.heap;
    TRY(runtime_keep_vector(runtime, &kept.ranges, &builder.heap.ranges));
    TRY(runtime_keep_vector(runtime, &kept.gaps, &builder.heap.gaps));
    return runtime_remember(runtime, CACHE_GC_HEAP, 0, &kept, sizeof kept, result);
}

// One region whose addresses ascend proves the layouts.
struct error *gc_heap_check(struct runtime *runtime)
{
    const char *version = descriptor_contract_version(runtime->descriptor, "GC");
    if (version && strcmp(version, "c1") != 0)
        return error_new(ERROR_UNSUPPORTED,
                         "this runtime has version %s of the GC contract, and this clrlens knows c1. Get a "
                         "newer clrlens, or use dotnet-dump",
                         version);
    const struct gc_heap *heap;
    return read_once(runtime, &heap);
}

struct error *gc_heap_read(struct runtime *runtime, const struct gc_heap **heap)
{
    TRY(feature_require(runtime, FEATURE_GC_HEAP));
    return read_once(runtime, heap);
}

struct error *gc_heap_finalize_queue(struct runtime *runtime, uint32_t index, uint64_t *queue)
{
    const struct gc_heap *heap;
    TRY(gc_heap_read(runtime, &heap));
    READER(in, runtime);
    const struct builder builder = {&in, {heap->mode}};
    uint64_t variable = heap->mode.kind == GC_WORKSTATION
                            ? variable_address(&builder, GcDacVars_FinalizeQueue, Global_GCHeapFinalizeQueue)
                            : server_heap(&builder, index) +
                                  field_offset(&builder, GcDacVars_HeapFieldOffsets,
                                               HeapFieldOffsets_FinalizeQueue, GCHeap_FinalizeQueue);
    *queue = read_pointer(&in, variable);
    return reader_finish(&in);
}

const struct heap_range *gc_heap_range_of(const struct gc_heap *heap, uint64_t address)
{
    const struct heap_range *range = vector_floor(&heap->ranges, address);
    return range && address < range->end ? range : NULL;
}
