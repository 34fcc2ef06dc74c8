#include "image/pgo_schema.h"

#include "base/cleanup.h"

enum { TWO_BYTES = 0x80, FOUR_BYTES = 0xc0, EIGHT_BYTES = 0xc1 };
enum { ALIGN_8 = 0x20, ALIGN_POINTER = 0x30 };

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "the records of a method's profile are damaged");
}

// The cursor is big-endian. Short forms have their sign in the lowest bit. Sums of these wrap.
static uint64_t read_difference(struct cursor *in)
{
    uint64_t bits = cursor_u8(in);
    if (bits == EIGHT_BYTES)
        return cursor_uint(in, sizeof(int64_t));
    if (bits >= FOUR_BYTES) {
        in->overrun |= bits != FOUR_BYTES;
        return (uint64_t)(int64_t)(int32_t)cursor_u32(in);
    }
    uint64_t sign = 1 << 6;
    if (bits >= TWO_BYTES) {
        bits = (bits - TWO_BYTES) << 8 | cursor_u8(in);
        sign = 1 << 13;
    }
    return (bits >> 1) - (bits & 1 ? sign : 0);
}

// A record is a mask of the parts in which it differs from the one before. Kind zero ends the list.
static struct error *next_record(struct cursor *in, struct pgo_record *record, size_t *total)
{
    uint32_t *parts[] = {&record->il_offset, &record->kind, &record->count, &record->other};
    uint64_t mask = read_difference(in);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] += mask >> i & 1 ? (uint32_t)read_difference(in) : 0;
    // The runtime's reader takes one number even after an empty mask.
    if (!mask)
        read_difference(in);
    *total += 1 + (size_t)record->count;
    bool is_sound = pgo_storage(record) < STORAGE_COUNT && record->count <= MAX_PGO_RECORD_VALUES &&
                    *total <= MAX_PGO_METHOD_VALUES;
    return in->overrun || mask >> COUNT_OF(parts) || (record->kind && !is_sound) ? damaged() : NULL;
}

static size_t value_size(const struct pgo_record *record, struct data_model model)
{
    static const uint8_t sizes[STORAGE_COUNT] = {[STORAGE_U32] = 4, [STORAGE_U64] = 8};
    return pgo_holds_handles(record) ? model.pointer_size : sizes[pgo_storage(record)];
}

static size_t align_values(size_t offset, const struct pgo_record *record, struct data_model model)
{
    size_t alignment = value_size(record, model);
    if (!alignment)
        return offset;
    uint32_t wanted = record->kind & PGO_ALIGNMENT_MASK;
    if (wanted)
        alignment = wanted == ALIGN_POINTER ? model.pointer_size : wanted == ALIGN_8 ? 8 : 4;
    return (offset + alignment - 1) / alignment * alignment;
}

struct error *pgo_schema_parse(struct span schema, struct data_model model, pgo_record_list *records,
                               size_t *values_size)
{
    struct cursor in = {.bytes = schema, .model.big_endian = true};
    struct pgo_record record = {0};
    size_t total = 0;
    for (*values_size = 0;;) {
        TRY(next_record(&in, &record, &total));
        if (!record.kind)
            return NULL;
        *values_size = align_values(*values_size, &record, model) + record.count * value_size(&record, model);
        TRY(vector_push(records, record));
    }
}

static struct error *make_room_for_values(struct arena *arena, struct pgo_record *record)
{
    record->values = arena_alloc(arena, MAX(record->count, 1) * sizeof *record->values);
    return record->values ? NULL : error_no_memory();
}

struct error *pgo_values_parse(struct span values, struct data_model model, struct arena *arena,
                               pgo_record_list *records)
{
    struct cursor in = {.bytes = values, .model = model};
    vector_foreach (record, records) {
        TRY(make_room_for_values(arena, record));
        cursor_seek(&in, align_values(in.position, record, model));
        for (uint32_t i = 0; i < record->count && pgo_storage(record) != STORAGE_NONE; i++)
            record->values[i] = cursor_uint(&in, value_size(record, model));
        if (in.overrun)
            return damaged();
    }
    return NULL;
}

struct error *pgo_packed_parse(struct span bytes, struct arena *arena, pgo_record_list *records)
{
    struct cursor in = {.bytes = bytes, .model.big_endian = true};
    struct pgo_record record = {0};
    size_t total = 0;
    // Numbers, types and methods are each a series of differences.
    uint64_t latest[STORAGE_COUNT] = {0};
    for (;;) {
        TRY(next_record(&in, &record, &total));
        if (!record.kind)
            return NULL;
        TRY(make_room_for_values(arena, &record));
        enum pgo_storage storage = pgo_storage(&record);
        uint64_t *value = &latest[storage == STORAGE_U32 ? STORAGE_U64 : storage];
        for (uint32_t i = 0; i < record.count && storage != STORAGE_NONE; i++) {
            *value += read_difference(&in);
            record.values[i] = storage == STORAGE_U32 ? (uint32_t)*value : *value;
        }
        TRY(vector_push(records, record));
    }
}
