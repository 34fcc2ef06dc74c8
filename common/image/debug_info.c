#include "image/debug_info.h"

enum { BOUND_IS_CALL = 0x1, IL_BIAS = 3, MAX_NIBBLES = 11 };

enum place {
    PLACE_REGISTER,
    PLACE_REGISTER_INDIRECT,
    PLACE_VECTOR,
    PLACE_STACK,
    PLACE_STACK_INDIRECT,
    PLACE_TWO_REGISTERS,
    PLACE_REGISTER_AND_STACK,
    PLACE_STACK_AND_REGISTER,
    PLACE_TWO_SLOTS,
    PLACE_X87,
    PLACE_VARARG,
    PLACE_COUNT,
};

struct nibbles {
    struct span bytes;
    size_t position;
    bool overrun;
};

// Three bits a nibble, the highest first; the fourth says that more follow.
static uint32_t read_number(struct nibbles *in)
{
    uint32_t value = 0;
    for (unsigned count = 0; count < MAX_NIBBLES && in->position / 2 < in->bytes.size; count++) {
        unsigned nibble = in->bytes.data[in->position / 2] >> (in->position % 2 * 4);
        in->position++;
        value = value << 3 | (nibble & 7);
        if (!(nibble & 8))
            return value;
    }
    in->overrun = true;
    return 0;
}

static int32_t read_signed(struct nibbles *in)
{
    uint32_t value = read_number(in);
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

static size_t next_byte(const struct nibbles *in)
{
    return (in->position + 1) / 2;
}

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a method's debug info is damaged");
}

struct error *debug_info_parse_header(struct span header, enum debug_info_format format,
                                      struct debug_info_parts *parts)
{
    struct nibbles in = {header};
    uint32_t bounds = read_number(&in);
    uint32_t original = 0;
    bool is_long = bounds == (format == DEBUG_INFO_NET10 ? UINT32_MAX : 0);
    if (is_long)
        bounds = read_number(&in);
    if (is_long && format == DEBUG_INFO_NET10)
        original = read_number(&in);
    uint32_t variables = read_number(&in);
    if (is_long && format == DEBUG_INFO_NET11) {
        original = read_number(&in);
        for (int other_parts = 3; other_parts--;)
            read_number(&in);
    }
    // The parts lie in the order of their sizes.
    uint64_t second = next_byte(&in) + (uint64_t)bounds;
    parts->bounds = (struct debug_info_part){next_byte(&in), bounds};
    parts->variables =
        (struct debug_info_part){format == DEBUG_INFO_NET10 ? second + original : second, variables};
    if (original)
        parts->bounds =
            (struct debug_info_part){format == DEBUG_INFO_NET10 ? second : second + variables, original};
    return in.overrun ? damaged() : NULL;
}

static uint32_t read_bits(const uint8_t *bytes, uint64_t *position, uint32_t count)
{
    size_t first = (size_t)(*position / 8);
    size_t skipped = *position % 8;
    *position += count;
    uint64_t word = decode_uint(bytes + first, (skipped + count + 7) / 8, false);
    return (uint32_t)(word >> skipped & (((uint64_t)1 << count) - 1));
}

// Of several IL offsets at one place, the runtime's own stack traces give the lowest.
static struct error *add_bound(il_bound_list *bounds, struct il_bound bound)
{
    struct il_bound *last = bounds->count ? &bounds->items[bounds->count - 1] : NULL;
    if (!last || last->native_offset != bound.native_offset)
        return vector_push(bounds, bound);
    if (last->il_offset == IL_NONE ||
        (bound.il_offset >= 0 && (uint32_t)bound.il_offset < (uint32_t)last->il_offset))
        *last = bound;
    return NULL;
}

struct error *debug_info_parse_bounds(struct span bytes, enum debug_info_format format, il_bound_list *bounds)
{
    if (!bytes.size)
        return NULL;
    struct nibbles in = {bytes};
    uint64_t count = read_number(&in);
    uint32_t flag_bits = format == DEBUG_INFO_NET10 ? 2 : 3;
    uint64_t native_bits = (uint64_t)read_number(&in) + 1;
    uint64_t il_bits = (uint64_t)read_number(&in) + 1;
    uint64_t position = next_byte(&in) * 8;
    if (in.overrun || native_bits > 32 || il_bits > 32 ||
        position + count * (flag_bits + native_bits + il_bits) > (uint64_t)bytes.size * 8)
        return damaged();
    for (struct il_bound bound = {0}; count--;) {
        uint32_t flags = read_bits(bytes.data, &position, flag_bits);
        bound.native_offset += read_bits(bytes.data, &position, (uint32_t)native_bits);
        bound.il_offset = (int32_t)(read_bits(bytes.data, &position, (uint32_t)il_bits) - IL_BIAS);
        if (!(flags & BOUND_IS_CALL))
            TRY(add_bound(bounds, bound));
    }
    return NULL;
}

// Vector registers are numbered on from the general ones. .NET 10 counts x64's APX registers among those, and
// .NET 11 arm64's pc.
static uint32_t first_vector(const struct cpu *cpu, enum debug_info_format format)
{
    if (format == DEBUG_INFO_NET10)
        return 32;
    return cpu == &cpu_x64 ? X64_RIP : ARM64_REGISTER_COUNT;
}

static void read_place(struct nibbles *in, const struct cpu *cpu, enum debug_info_format format,
                       struct variable_home *home)
{
    static const uint8_t field_counts[PLACE_COUNT] = {
        [PLACE_TWO_REGISTERS] = 2,
        [PLACE_REGISTER_AND_STACK] = 3,
        [PLACE_STACK_AND_REGISTER] = 3,
        [PLACE_TWO_SLOTS] = 2,
        [PLACE_X87] = 1,
        [PLACE_VARARG] = 1,
    };
    uint32_t place = read_number(in);
    home->is_indirect = place == PLACE_REGISTER_INDIRECT || place == PLACE_STACK_INDIRECT;
    if (place >= PLACE_COUNT) {
        in->overrun = true;
    } else if (field_counts[place]) {
        home->kind = HOME_SPLIT;
        for (unsigned i = 0; i < field_counts[place]; i++)
            read_number(in);
    } else if (place == PLACE_STACK || place == PLACE_STACK_INDIRECT) {
        home->kind = HOME_STACK;
        home->which = read_number(in);
        home->offset = read_signed(in);
        // Past the real registers is one for the stack pointer as it is after the prologue.
        if (home->which >= cpu->pc)
            home->which = cpu->sp;
    } else {
        home->kind = place == PLACE_VECTOR ? HOME_VECTOR : HOME_REGISTER;
        home->which = read_number(in);
        if (home->which >= first_vector(cpu, format)) {
            home->kind = HOME_VECTOR;
            home->which -= first_vector(cpu, format);
        }
    }
}

struct error *debug_info_parse_variables(const struct cpu *cpu, struct span bytes,
                                         enum debug_info_format format, variable_home_list *homes)
{
    enum { NET10_BIAS = 4, NET11_BIAS = 6, CALL_RESULT = -5 };
    struct nibbles in = {bytes};
    for (uint32_t count = bytes.size ? read_number(&in) : 0; count-- && !in.overrun;) {
        struct variable_home home = {0};
        if (format == DEBUG_INFO_NET11)
            home.number = read_number(&in) - NET11_BIAS;
        home.start = read_number(&in);
        uint32_t length = read_number(&in);
        home.end = home.start + (home.number == (uint32_t)CALL_RESULT ? 1 : length);
        if (format == DEBUG_INFO_NET10)
            home.number = read_number(&in) - NET10_BIAS;
        read_place(&in, cpu, format, &home);
        TRY(vector_push(homes, home));
    }
    // A misread would leave bytes over.
    return in.overrun || next_byte(&in) != bytes.size ? damaged() : NULL;
}
