#include "image/native_array.h"

enum { BLOCK_SIZE = 16, HAS_LOW_HALF = 0x1, HAS_HIGH_HALF = 0x2, LONGEST_PACKED = 4 };

// As many low bits are set as more bytes follow.
uint32_t native_unsigned(struct cursor *in)
{
    uint32_t first = cursor_u8(in);
    unsigned more = (unsigned)__builtin_ctz(~first);
    if (more >= LONGEST_PACKED) {
        in->overrun |= more > LONGEST_PACKED;
        return cursor_u32(in);
    }
    return (first | (uint32_t)cursor_uint(in, more) << 8) >> (more + 1);
}

// A table leads to blocks of sixteen elements, each a binary tree. A leaf may stand higher up, and then
// says which element it is.
bool native_array_seek(struct cursor *in, uint32_t index)
{
    uint32_t header = native_unsigned(in);
    size_t table = in->position;
    size_t entry_size = (size_t)1 << (header & 3);
    if (index >= header >> 2)
        return false;
    cursor_skip(in, index / BLOCK_SIZE * entry_size);
    cursor_seek(in, table + cursor_uint(in, entry_size));
    for (uint32_t half = BLOCK_SIZE / 2; half; half /= 2) {
        size_t position = in->position;
        uint32_t node = native_unsigned(in);
        if (!(node & (HAS_LOW_HALF | HAS_HIGH_HALF)))
            return !in->overrun && node >> 2 == index % BLOCK_SIZE;
        if (!(node & (index & half ? HAS_HIGH_HALF : HAS_LOW_HALF)))
            return false;
        if (index & half)
            cursor_seek(in, position + (node >> 2));
    }
    return !in->overrun;
}
