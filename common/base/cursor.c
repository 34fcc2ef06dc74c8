#include "base/cursor.h"

void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (position > cursor->bytes.size)
        cursor->overrun = true;
    else
        cursor->position = (size_t)position;
}

void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_bytes(cursor, size);
}

struct span cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->bytes.size - cursor->position)
        cursor->overrun = true;
    if (cursor->overrun || !size)
        return (struct span){0};
    struct span span = {cursor->bytes.data + cursor->position, (size_t)size};
    cursor->position += span.size;
    return span;
}

uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    struct span span = cursor_bytes(cursor, size);
    return decode_uint(span.data, span.size, cursor->model.big_endian);
}

uint8_t cursor_u8(struct cursor *cursor)
{
    if (cursor->position < cursor->bytes.size && !cursor->overrun)
        return cursor->bytes.data[cursor->position++];
    return (uint8_t)cursor_uint(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

uint64_t cursor_pointer(struct cursor *cursor)
{
    return cursor_uint(cursor, cursor->model.pointer_size);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor->bytes.size - cursor->position;
    size_t length = left ? strnlen((const char *)cursor->bytes.data + cursor->position, left) : 0;
    struct span span = cursor_bytes(cursor, length + 1);
    return span.data ? (const char *)span.data : "";
}

uint32_t cursor_compressed(struct cursor *cursor)
{
    uint32_t first = cursor_u8(cursor);
    if (first < 0x80)
        return first;
    if (first >= 0xe0)
        cursor->overrun = true;
    size_t trailing = first < 0xc0 ? 1 : 3;
    struct span rest = cursor_bytes(cursor, trailing);
    if (!rest.data)
        return 0;
    return (first & 0x3f) << (8 * trailing) | (uint32_t)decode_uint(rest.data, trailing, true);
}

// The sign is rotated into the lowest bit of however many bits the form has.
int32_t cursor_compressed_signed(struct cursor *cursor)
{
    size_t start = cursor->position;
    uint32_t rotated = cursor_compressed(cursor);
    size_t size = cursor->position - start;
    unsigned bits = size == 1 ? 6 : size == 2 ? 13 : 28;
    return (int32_t)(rotated >> 1) - (rotated & 1 ? 1 << bits : 0);
}

struct span span_part(struct span whole, uint64_t offset, uint64_t size)
{
    struct cursor in = {.bytes = whole};
    cursor_seek(&in, offset);
    return cursor_bytes(&in, size);
}
