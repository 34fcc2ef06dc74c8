#include "image/x64_jumps.h"

enum {
    SHORT_CONDITIONAL = 0x70,
    SHORT_JUMP = 0xeb,
    LONG_JUMP = 0xe9,
    ESCAPE = 0x0f,
    LONG_CONDITIONAL = 0x80
};
enum { CONDITION = 0xf };

bool x64_jump_decode(struct span code, uint64_t offset, struct x64_jump *jump)
{
    struct cursor in = {.bytes = code};
    cursor_seek(&in, offset);
    unsigned opcode = cursor_u8(&in);
    bool is_short = opcode == SHORT_JUMP || (opcode & ~CONDITION) == SHORT_CONDITIONAL;
    if (!is_short && opcode != LONG_JUMP &&
        (opcode != ESCAPE || (cursor_u8(&in) & ~CONDITION) != LONG_CONDITIONAL))
        return false;
    int64_t distance = is_short ? (int8_t)cursor_u8(&in) : (int32_t)cursor_u32(&in);
    *jump = (struct x64_jump){(int64_t)in.position + distance, opcode != SHORT_JUMP && opcode != LONG_JUMP};
    return !in.overrun;
}

bool x64_may_jump_to_start(struct span code)
{
    struct x64_jump jump;
    for (size_t offset = 0; offset < code.size; offset++) {
        if (x64_jump_decode(code, offset, &jump) && !jump.target)
            return true;
    }
    return false;
}
