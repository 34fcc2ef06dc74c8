#include "contracts/handles.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/gc_mode.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_TABLES = 1 << 12, MAX_BUCKETS = 1 << 10, MAX_BLOCKS = 255, MAX_BLOCK_HANDLES = 1 << 10 };

// The high half of a wrapper's count is that of a reference tracker, which only Windows has.
enum { COM_REFERENCE_MASK = 0x7fffffff };

static const char *const kind_names[HANDLE_KIND_LIMIT] = {
    [HANDLE_WEAK_SHORT] = "WeakShort",
    [HANDLE_WEAK_LONG] = "WeakLong",
    [HANDLE_STRONG] = "Strong",
    [HANDLE_PINNED] = "Pinned",
    [HANDLE_REF_COUNTED] = "RefCounted",
    [HANDLE_DEPENDENT] = "Dependent",
    [HANDLE_WEAK_INTERIOR] = "WeakInteriorPointer",
};

const char *handle_kind_name(enum handle_kind kind)
{
    return kind < HANDLE_KIND_LIMIT ? kind_names[kind] : NULL;
}

struct listing {
    struct reader *in;
    gc_handle_list *handles;
    struct error *damage; // the first that was stepped over
    struct map segments;  // those seen, so that damage lists none twice
};

static void listing_deinit(struct listing *listing)
{
    error_cleanup(&listing->damage);
    map_deinit(&listing->segments);
}

// Consumes `error`.
static struct error *step_over(struct listing *listing, struct error *error)
{
    if (!error || listing->damage || error_is_fatal(error))
        return error_unless_fatal(error);
    listing->damage = error;
    return NULL;
}

static struct error *damaged_segment(uint64_t segment)
{
    return error_new(ERROR_BAD_DATA, "the handle table segment at 0x%" PRIx64 " is damaged", segment);
}

static uint64_t read_byte_of(struct reader *in, uint64_t segment, enum layout_entry array, uint64_t index)
{
    return read_uint(in, field_address(in, segment, array) + index, 1);
}

static uint64_t block_address(struct reader *in, uint64_t segment, uint64_t block)
{
    return field_address(in, segment, TableSegment_RgValue) +
           block * layout_value(in, Global_HandlesPerBlock) * pointer_size(in);
}

// Only ComWrappers makes these on Linux. One whose count cannot be read is taken for a root.
static struct error *count_references(struct reader *in, struct gc_handle *handle)
{
    uint64_t wrapper = read_field(in, handle->object, ManagedObjectWrapperHolderObject_Wrapper);
    uint64_t count =
        read_uint(in, field_address(in, wrapper, ManagedObjectWrapperLayout_RefCount), sizeof(uint64_t));
    bool is_foreign = reader_has(in, ManagedObjectWrapperLayout_HolderHandle) &&
                      read_field(in, wrapper, ManagedObjectWrapperLayout_HolderHandle) != handle->address;
    handle->is_root = true;
    TRY(error_context(reader_finish(in), "the count of the handle at 0x%" PRIx64, handle->address));
    if (is_foreign)
        return error_new(ERROR_BAD_DATA, "the handle at 0x%" PRIx64 " has no wrapper", handle->address);
    handle->reference_count = count & COM_REFERENCE_MASK;
    handle->is_root = handle->reference_count > 0;
    return NULL;
}

static struct error *add_block(struct listing *listing, uint64_t segment, uint64_t block,
                               enum handle_kind kind)
{
    struct reader *in = listing->in;
    bool has_extra = kind == HANDLE_DEPENDENT || kind == HANDLE_WEAK_INTERIOR;
    uint64_t extra_block = has_extra ? read_byte_of(in, segment, TableSegment_RgUserData, block) : 0;
    if (extra_block >= layout_value(in, Global_HandleBlocksPerSegment))
        return damaged_segment(segment);
    uint64_t first = block_address(in, segment, block);
    for (uint64_t i = 0; i < layout_value(in, Global_HandlesPerBlock); i++) {
        struct gc_handle handle = {
            .address = first + i * pointer_size(in),
            .object = read_element(in, first, i),
            .kind = kind,
            .is_root = kind == HANDLE_STRONG || kind == HANDLE_PINNED,
        };
        if (handle.object && has_extra)
            *(kind == HANDLE_DEPENDENT ? &handle.dependent : &handle.interior) =
                read_element(in, block_address(in, segment, extra_block), i);
        TRY(reader_finish(in));
        if (!handle.object)
            continue;
        if (kind == HANDLE_REF_COUNTED)
            TRY(step_over(listing, count_references(in, &handle)));
        TRY(vector_push(listing->handles, handle));
    }
    return NULL;
}

// The blocks of each kind form a ring. The last kind is the table's own, for the handles' extra words.
static struct error *add_segment(struct listing *listing, uint64_t segment)
{
    struct reader *in = listing->in;
    bool is_taken[MAX_BLOCKS] = {0};
    for (unsigned kind = 0; kind + 1 < layout_value(in, Global_HandleMaxInternalTypes); kind++) {
        uint64_t tail = read_byte_of(in, segment, TableSegment_RgTail, kind);
        TRY(reader_finish(in));
        if (tail == layout_value(in, Global_BlockInvalid))
            continue;
        if (!handle_kind_name(kind)) {
            TRY(step_over(listing, error_new(ERROR_UNSUPPORTED, "handles of type %u are not known", kind)));
            continue;
        }
        uint64_t block = tail;
        do {
            block = read_byte_of(in, segment, TableSegment_RgAllocation, block);
            TRY(reader_finish(in));
            if (block >= layout_value(in, Global_HandleBlocksPerSegment) || is_taken[block]) {
                TRY(step_over(listing, damaged_segment(segment)));
                break;
            }
            is_taken[block] = true;
            TRY(step_over(listing, add_block(listing, segment, block, kind)));
        } while (block != tail);
    }
    return NULL;
}

static bool is_segment_of(struct reader *in, uint64_t segment, uint64_t table)
{
    return segment && segment % layout_value(in, Global_HandleSegmentSize) == 0 &&
           (!reader_has(in, TableSegment_HandleTable) ||
            read_field(in, segment, TableSegment_HandleTable) == table);
}

static struct error *add_table(struct listing *listing, uint64_t table)
{
    struct reader *in = listing->in;
    uint64_t segment = read_field(in, table, HandleTable_SegmentList);
    do {
        bool fits = is_segment_of(in, segment, table);
        TRY(reader_finish(in));
        if (!fits)
            return damaged_segment(segment);
        if (map_get(&listing->segments, segment))
            return chain_cycle_error("a handle table's list of segments", segment);
        TRY(map_put(&listing->segments, segment, listing));
        TRY(step_over(listing, add_segment(listing, segment)));
        segment = read_field(in, segment, TableSegment_NextSegment);
    } while (segment);
    return reader_finish(in);
}

// With a dynamic heap count there are more tables than heaps.
static struct error *count_tables(struct reader *in, const struct gc_mode *mode, uint64_t tables,
                                  uint64_t *count)
{
    *count = mode->heap_count;
    if (mode->kind == GC_WORKSTATION)
        return NULL;
    if (!mode->dac_variables) {
        *count = read_uint(in, layout_value(in, Global_TotalCpuCount), sizeof(uint32_t));
        TRY(reader_finish(in));
        return *count && *count <= MAX_TABLES
                   ? NULL
                   : error_new(ERROR_BAD_DATA, "the GC claims %" PRIu64 " handle tables", *count);
    }
    for (; *count < MAX_TABLES; ++*count) {
        uint64_t table = read_element(in, tables, *count);
        if (!is_segment_of(in, read_field(in, table, HandleTable_SegmentList), table) || in->error)
            break;
    }
    return error_unless_fatal(reader_finish(in));
}

static uint64_t first_map(struct reader *in, const struct gc_mode *mode)
{
    return mode->dac_variables ? read_field(in, mode->dac_variables, GcDacVars_HandleTableMap)
                               : layout_value(in, Global_HandleTableMap);
}

static struct error *add_bucket(struct listing *listing, const struct gc_mode *mode, uint64_t bucket)
{
    struct reader *in = listing->in;
    uint64_t tables = read_field(in, bucket, HandleTableBucket_Table);
    uint64_t count;
    TRY(reader_finish(in));
    TRY(count_tables(in, mode, tables, &count));
    for (uint64_t i = 0; i < count; i++)
        TRY(step_over(listing, add_table(listing, read_element(in, tables, i))));
    return NULL;
}

struct error *handles_list(struct runtime *runtime, gc_handle_list *handles)
{
    TRY(feature_require(runtime, FEATURE_HANDLES));
    struct gc_mode mode;
    TRY(gc_mode_read(runtime, &mode));
    READER(in, runtime);
    CLEANUP(listing_deinit) struct listing listing = {&in, handles};
    struct chain chain = {.name = "the list of handle tables"};
    for (uint64_t map = first_map(&in, &mode); map; map = read_field(&in, map, HandleTableMap_Next)) {
        TRY(chain_step(&chain, map));
        uint64_t buckets = read_field(&in, map, HandleTableMap_BucketsPtr);
        for (uint64_t i = 0; i < layout_value(&in, Global_InitialHandleTableArraySize); i++) {
            uint64_t bucket = read_element(&in, buckets, i);
            if (bucket)
                TRY(step_over(&listing, add_bucket(&listing, &mode, bucket)));
        }
    }
    TRY(reader_finish(&in));
    return TAKE(listing.damage);
}

// The runtime always has a first table, with a segment.
struct error *handles_check(struct runtime *runtime)
{
    struct gc_mode mode;
    TRY(gc_mode_read(runtime, &mode));
    READER(in, runtime);
    if (!layout_value(&in, Global_HandleSegmentSize) ||
        layout_value(&in, Global_HandleBlocksPerSegment) > MAX_BLOCKS ||
        layout_value(&in, Global_HandleMaxInternalTypes) > MAX_BLOCKS ||
        layout_value(&in, Global_HandlesPerBlock) > MAX_BLOCK_HANDLES ||
        layout_value(&in, Global_InitialHandleTableArraySize) > MAX_BUCKETS)
        return error_new(ERROR_BAD_DATA, "the sizes of the handle tables are absurd");
    uint64_t bucket = read_pointer(&in, read_field(&in, first_map(&in, &mode), HandleTableMap_BucketsPtr));
    uint64_t table = read_pointer(&in, read_field(&in, bucket, HandleTableBucket_Table));
    bool fits = is_segment_of(&in, read_field(&in, table, HandleTable_SegmentList), table);
    TRY(reader_finish(&in));
    return fits ? NULL : error_new(ERROR_BAD_DATA, "the handle tables are not where they are expected");
}
