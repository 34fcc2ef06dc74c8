#include "image/x64_jit_tally.h"

#include "base/cleanup.h"

#include <string.h>

enum { LOCK = 0xf0, REX_W = 0x48, REX_R = 0x04, ADD = 0x01, MOVE = 0x89, INCREMENT = 0xff };
enum { REGISTER_FIELD = 0x38, RELATIVE_OPERAND = 0x05, RAX_OPERAND = 0xc0 };
enum { LOCKED_SIZE = 8, MOVE_SIZE = 3, REACH = 64, TOTALS_SPREAD = 64 };

// An instruction that was looked for.
struct found {
    size_t end; // zero if there is none
    enum x64_register source;
    uint64_t variable; // as an offset from the code's start
};

typedef bool matcher(const uint8_t *bytes, struct found *found);

// Whether the bytes are `opcode` from a 64-bit register to `operand`.
static bool is_from_register(const uint8_t *bytes, uint8_t opcode, uint8_t operand, struct found *found)
{
    found->source = (bytes[0] & REX_R ? X64_R8 : X64_RAX) + ((bytes[2] & REGISTER_FIELD) >> 3);
    return (bytes[0] & ~REX_R) == REX_W && bytes[1] == opcode && (bytes[2] & ~REGISTER_FIELD) == operand;
}

static bool is_locked_add(const uint8_t *bytes, struct found *found)
{
    return bytes[0] == LOCK && is_from_register(bytes + 1, ADD, RELATIVE_OPERAND, found);
}

static bool is_locked_increment(const uint8_t *bytes, struct found *found)
{
    return bytes[0] == LOCK && is_from_register(bytes + 1, INCREMENT, RELATIVE_OPERAND, found) &&
           found->source == X64_RAX;
}

static bool is_move_before_epilog(const uint8_t *bytes, struct found *found)
{
    static const uint8_t release_frame[] = {0x48, 0x81, 0xc4};
    return is_from_register(bytes, MOVE, RAX_OPERAND, found) &&
           memcmp(bytes + MOVE_SIZE, release_frame, sizeof release_frame) == 0;
}

static struct found find_within(struct span code, size_t start, size_t reach, matcher *matches)
{
    struct found found = {0};
    for (size_t at = start; at < start + reach && at + LOCKED_SIZE <= code.size; at++) {
        if (matches(code.data + at, &found)) {
            found.end = at + LOCKED_SIZE;
            found.variable = found.end + (uint64_t)(int32_t)decode_uint(code.data + at + 4, 4, false);
            return found;
        }
    }
    return (struct found){0};
}

static struct found find_after(struct span code, struct found previous, matcher *matches)
{
    return previous.end ? find_within(code, previous.end, REACH, matches) : previous;
}

static bool are_neighbours(struct found one, struct found other)
{
    return one.variable != other.variable &&
           one.variable - other.variable + TOTALS_SPREAD <= 2 * (uint64_t)TOTALS_SPREAD;
}

static bool survives_calls(enum x64_register which)
{
    return X64_CALLEE_SAVED >> which & 1;
}

size_t jit_tally_find(struct span code, uint64_t address, struct jit_tally *tally)
{
    size_t count = 0;
    for (const uint8_t *lock = code.data; (lock = memchr(lock, LOCK, (size_t)(code.data + code.size - lock)));
         lock++) {
        struct found ticks = find_within(code, (size_t)(lock - code.data), 1, is_locked_add);
        struct found il_size = find_after(code, ticks, is_locked_add);
        struct found methods = find_after(code, il_size, is_locked_increment);
        struct found result = find_after(code, methods, is_move_before_epilog);
        if (!result.end || !are_neighbours(ticks, il_size) || !are_neighbours(il_size, methods) ||
            !survives_calls(ticks.source) || !survives_calls(result.source) ||
            __builtin_popcount(1U << ticks.source | 1U << il_size.source | 1U << result.source) != 3)
            continue;
        *tally = (struct jit_tally){address + il_size.end, ticks.source, il_size.source, result.source,
                                    address + ticks.variable};
        count++;
    }
    return count;
}
