// A GC info is a stream of bits, lowest first: a header, the offsets of the calls, the ranges in which the
// code can be stopped anywhere, a table of slots, and which of those are live at each call and in each range.
#include "base/cleanup.h"
#include "image/gc_info.h"

enum {
    HAS_COOKIE = 0x4,
    CONTEXT_MASK = 0x30,
    CONTEXT_SHIFT = 4,
    HAS_FRAME_REGISTER = 0x40,
    HAS_EDIT_AREA = 0x100,
    IS_CALLED_FROM_NATIVE = 0x200,
    FLAG_BITS = 10,
};

enum { SLOT_IS_INTERIOR = 0x1, SLOT_IS_PINNED = 0x2, SLOT_FLAG_BITS = 2, SLOT_BASE_BITS = 2 };

// The bits in each group of a number, by what it counts.
enum {
    CODE_LENGTH_GROUP = 8,
    PROLOG_GROUP = 5,
    EPILOG_GROUP = 3,
    STACK_SLOT_GROUP = 6,
    STACK_SLOT_STEP_GROUP = 4,
    REGISTER_GROUP = 3,
    REGISTER_STEP_GROUP = 2,
    EDIT_AREA_GROUP = 4,
    OUTGOING_AREA_GROUP = 3,
    RANGE_COUNT_GROUP = 1,
    RANGE_GROUP = 6,
    TRACKED_COUNT_GROUP = 2,
    UNTRACKED_COUNT_GROUP = 1,
    POINTER_WIDTH_GROUP = 3,
    SHORT_RUN_GROUP = 2,
    LONG_RUN_GROUP = 4,
};

struct cpu_groups {
    unsigned frame_register;
    unsigned call_count;
    unsigned register_count;
};

static const struct cpu_groups x64_groups = {3, 2, 2};
static const struct cpu_groups arm64_groups = {2, 3, 3};

enum { CHUNK_BITS = 6, CHUNK_SIZE = 1 << CHUNK_BITS, MAX_SLOTS = 1 << 20, LAST_FORMAT_OF_NET10 = 4 };

#define NOWHERE UINT64_MAX

// After a fault every read gives zero.
struct decoder {
    struct span bytes;
    const struct cpu *cpu;
    const struct cpu_groups *groups;
    uint64_t position;
    bool is_overrun;
    bool is_damaged;
    uint32_t code_length;
    uint32_t call_count;
    uint32_t range_count;
    uint32_t tracked_count;
    uint64_t call;          // the index of the one that returns to the offset, or NOWHERE
    uint64_t range_offset;  // the offset, counting only what is in the ranges, or NOWHERE
    uint64_t ranges_length; // all together
    gc_slot_list table;     // tracked slots first
    uint8_t *is_live;       // for each tracked slot
};

static void decoder_deinit(struct decoder *in)
{
    vector_deinit(&in->table);
    free(in->is_live);
}

static bool is_sound(const struct decoder *in)
{
    return !in->is_overrun && !in->is_damaged;
}

static uint32_t read_bits(struct decoder *in, uint32_t count)
{
    in->is_damaged |= count > 32;
    in->is_overrun |= is_sound(in) && in->position + count > (uint64_t)in->bytes.size * 8;
    if (!is_sound(in) || !count)
        return 0;
    size_t first = in->position / 8;
    uint64_t word = decode_uint(in->bytes.data + first, MIN(in->bytes.size - first, sizeof word), false);
    word = word >> in->position % 8 & ((1ULL << count) - 1);
    in->position += count;
    return (uint32_t)word;
}

// Groups come lowest first, each followed by a bit that says whether more follow.
static uint64_t read_groups(struct decoder *in, unsigned group, unsigned *width)
{
    uint64_t value = 0;
    *width = 0;
    do {
        in->is_damaged |= *width >= 32;
        value |= (uint64_t)read_bits(in, group) << *width;
        *width += group;
    } while (read_bits(in, 1));
    return value;
}

static uint32_t read_number(struct decoder *in, unsigned group)
{
    unsigned width;
    uint64_t value = read_groups(in, group, &width);
    in->is_damaged |= value > INT32_MAX;
    return is_sound(in) ? (uint32_t)value : 0;
}

// In words.
static int64_t read_stack_offset(struct decoder *in)
{
    unsigned width;
    uint64_t value = read_groups(in, STACK_SLOT_GROUP, &width);
    return (int64_t)value - (int64_t)((value >> (width - 1) & 1) << width);
}

static int32_t bytes_of(struct decoder *in, int64_t words)
{
    in->is_damaged |= words < INT32_MIN / STACK_WORD || words > INT32_MAX / STACK_WORD;
    return is_sound(in) ? (int32_t)words * STACK_WORD : 0;
}

static void read_header(struct decoder *in, struct gc_query query, struct gc_liveness *result)
{
    bool is_fat = read_bits(in, 1);
    uint32_t flags = is_fat ? read_bits(in, FLAG_BITS) : read_bits(in, 1) * HAS_FRAME_REGISTER;
    in->code_length = read_number(in, CODE_LENGTH_GROUP);
    uint32_t prolog_size = flags & (HAS_COOKIE | CONTEXT_MASK) ? read_number(in, PROLOG_GROUP) + 1 : 0;
    if (flags & HAS_COOKIE) {
        read_number(in, EPILOG_GROUP);
        read_stack_offset(in);
    }
    result->has_frame_register = flags & HAS_FRAME_REGISTER;
    if (flags & CONTEXT_MASK) {
        unsigned kind = (flags & CONTEXT_MASK) >> CONTEXT_SHIFT;
        result->context = kind <= CONTEXT_METHOD_DESC && query.offset >= prolog_size ? kind : CONTEXT_NONE;
        result->context_slot =
            (struct gc_slot){result->has_frame_register ? SLOT_FROM_FRAME_REGISTER : SLOT_FROM_SP,
                             bytes_of(in, read_stack_offset(in))};
    }
    uint32_t frame_register =
        in->cpu->fp ^
        (is_fat && result->has_frame_register ? read_number(in, in->groups->frame_register) : 0);
    in->is_damaged |= frame_register >= in->cpu->pc || (is_sound(in) && query.offset > in->code_length);
    result->frame_register = (uint8_t)frame_register;
    if (flags & HAS_EDIT_AREA)
        read_number(in, EDIT_AREA_GROUP);
    if (flags & HAS_EDIT_AREA && in->cpu == &cpu_arm64)
        read_number(in, EDIT_AREA_GROUP);
    if (flags & IS_CALLED_FROM_NATIVE)
        read_stack_offset(in);
    if (is_fat)
        read_number(in, OUTGOING_AREA_GROUP);
    in->call_count = read_number(in, in->groups->call_count);
    in->range_count = is_fat ? read_number(in, RANGE_COUNT_GROUP) : 0;
    in->is_damaged |= in->call_count > in->code_length || in->range_count > in->code_length;
}

static void find_offset(struct decoder *in, struct gc_query query)
{
    uint32_t width = in->code_length > 1 ? 32 - (uint32_t)__builtin_clz(in->code_length - 1) : 0;
    in->call = in->range_offset = NOWHERE;
    for (uint32_t i = 0; i < in->call_count && is_sound(in); i++) {
        if (read_bits(in, width) == query.offset && !query.is_aborted)
            in->call = i;
    }
    uint64_t end = 0;
    for (uint32_t i = 0; i < in->range_count && is_sound(in); i++) {
        uint64_t start = end + read_number(in, RANGE_GROUP);
        end = start + read_number(in, RANGE_GROUP) + 1;
        if (query.offset >= start && query.offset < end)
            in->range_offset = in->ranges_length + query.offset - start;
        in->ranges_length += end - start;
    }
    in->is_damaged |= is_sound(in) && end > in->code_length;
}

// A slot that follows one without flags has none either, and is given as a step from it.
static struct error *read_slots(struct decoder *in, uint32_t count, bool are_registers, bool is_untracked)
{
    int64_t place = 0;
    uint32_t flags = 0;
    for (uint32_t i = 0; i < count && is_sound(in); i++) {
        enum gc_slot_base base = are_registers ? SLOT_IN_REGISTER : read_bits(in, SLOT_BASE_BITS);
        if (i && !flags) {
            place += are_registers ? read_number(in, REGISTER_STEP_GROUP) + 1
                                   : read_number(in, STACK_SLOT_STEP_GROUP);
        } else {
            place = are_registers ? read_number(in, REGISTER_GROUP) : read_stack_offset(in);
            flags = read_bits(in, SLOT_FLAG_BITS);
        }
        in->is_damaged |= is_sound(in) && (are_registers ? place >= in->cpu->pc : base == SLOT_IN_REGISTER);
        TRY(vector_push(&in->table,
                        (struct gc_slot){base, are_registers ? (int32_t)place : bytes_of(in, place),
                                         flags & SLOT_IS_INTERIOR, flags & SLOT_IS_PINNED, is_untracked}));
    }
    return NULL;
}

static struct error *read_table(struct decoder *in)
{
    uint32_t registers = read_bits(in, 1) ? read_number(in, in->groups->register_count) : 0;
    bool has_stack_slots = read_bits(in, 1);
    uint32_t tracked = has_stack_slots ? read_number(in, TRACKED_COUNT_GROUP) : 0;
    uint32_t untracked = has_stack_slots ? read_number(in, UNTRACKED_COUNT_GROUP) : 0;
    in->is_damaged |= (uint64_t)registers + tracked + untracked > MAX_SLOTS;
    TRY(read_slots(in, registers, true, false));
    TRY(read_slots(in, tracked, false, false));
    in->tracked_count = (uint32_t)in->table.count;
    TRY(read_slots(in, untracked, false, true));
    in->is_live = calloc(in->tracked_count + 1, 1);
    return in->is_live ? NULL : error_no_memory();
}

static void read_plain_set(struct decoder *in)
{
    for (uint32_t i = 0; i < in->tracked_count; i++)
        in->is_live[i] = (uint8_t)read_bits(in, 1);
}

// Either a bit for each slot, or runs that are outside and inside by turns. Only the first can be empty.
static void read_set(struct decoder *in)
{
    if (!read_bits(in, 1))
        return read_plain_set(in);
    bool are_long_runs_inside = read_bits(in, 1);
    uint32_t done = 0;
    for (unsigned turn = 0; done < in->tracked_count && is_sound(in); turn++) {
        bool is_inside = turn % 2;
        uint32_t run =
            read_number(in, is_inside == are_long_runs_inside ? LONG_RUN_GROUP : SHORT_RUN_GROUP) + !!turn;
        in->is_damaged |= run > in->tracked_count - done;
        if (is_sound(in))
            memset(in->is_live + done, is_inside, run);
        done += run;
    }
}

static uint64_t after_table(uint64_t table, uint64_t count, uint32_t width)
{
    return (table + count * width + 7) / 8 * 8;
}

// Each call has a set of its own, or a pointer to one that it shares.
static void read_at_call(struct decoder *in)
{
    if (!read_bits(in, 1)) {
        in->position += in->call * in->tracked_count;
        return read_plain_set(in);
    }
    uint32_t width = read_number(in, POINTER_WIDTH_GROUP) + 1;
    uint64_t sets = after_table(in->position, in->call_count, width);
    in->position += in->call * width;
    in->position = sets + read_bits(in, width);
    read_set(in);
}

// The ranges are cut into chunks. One with changes lists its slots, their states at its end, and where each
// changes. One without is as the last before it ended.
static void read_in_range(struct decoder *in)
{
    if (in->call_count) {
        in->is_damaged |= read_bits(in, 1);
        in->position += (uint64_t)in->call_count * in->tracked_count;
    }
    uint32_t width = read_number(in, POINTER_WIDTH_GROUP);
    uint64_t pointers = in->position;
    uint64_t own = in->range_offset / CHUNK_SIZE;
    uint64_t chunk = own + 1;
    uint32_t pointer = 0;
    while (width && chunk && !pointer && is_sound(in)) {
        in->position = pointers + --chunk * width;
        pointer = read_bits(in, width);
    }
    if (!pointer)
        return;
    in->position =
        after_table(pointers, (in->ranges_length + CHUNK_SIZE - 1) / CHUNK_SIZE, width) + pointer - 1;
    read_set(in);
    enum { IS_LISTED = 0x2 };
    for (uint32_t i = 0; i < in->tracked_count; i++)
        in->is_live[i] = in->is_live[i] ? IS_LISTED | read_bits(in, 1) : 0;
    for (uint32_t i = 0; i < in->tracked_count; i++) {
        while (chunk == own && in->is_live[i] && read_bits(in, 1))
            in->is_live[i] ^= read_bits(in, CHUNK_BITS) > in->range_offset % CHUNK_SIZE;
        in->is_live[i] &= ~IS_LISTED;
    }
}

struct error *gc_info_liveness(const struct cpu *cpu, struct span info, struct gc_query query,
                               struct gc_liveness *liveness)
{
    CLEANUP(decoder_deinit) struct decoder in = {info, cpu, cpu == &cpu_arm64 ? &arm64_groups : &x64_groups};
    query.offset /= gc_info_code_unit(cpu);
    *liveness = (struct gc_liveness){liveness->slots};
    liveness->slots.count = 0;
    read_header(&in, query, liveness);
    find_offset(&in, query);
    liveness->is_described = in.call != NOWHERE || in.range_offset != NOWHERE;
    // Code that an exception leaves outside its ranges has no handlers, and so no more use for anything.
    // .NET 10 keeps its untracked slots even so, if it has no ranges at all.
    bool keeps_untracked = query.format <= LAST_FORMAT_OF_NET10 && !in.range_count;
    if (liveness->is_described || !query.is_aborted || keeps_untracked)
        TRY(read_table(&in));
    if (in.tracked_count && liveness->is_described)
        (in.call != NOWHERE ? read_at_call : read_in_range)(&in);
    liveness->is_cut_short = in.is_overrun;
    for (size_t i = 0; i < in.table.count && is_sound(&in); i++) {
        const struct gc_slot *slot = &in.table.items[i];
        in.is_damaged |= slot->base == SLOT_FROM_FRAME_REGISTER && !liveness->has_frame_register;
        if (slot->is_untracked || in.is_live[i])
            TRY(vector_push(&liveness->slots, *slot));
    }
    return is_sound(&in) ? NULL : error_new(ERROR_BAD_DATA, "a method's GC info is damaged");
}
