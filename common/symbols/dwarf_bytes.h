// Appends DWARF's kinds of number to a buffer.
#pragma once

#include "base/text.h"

static inline void put_uint(struct text *bytes, uint64_t value, size_t size)
{
    char *end = text_reserve(bytes, size);
    for (size_t i = 0; end && i < size; i++, value >>= 8)
        end[i] = (char)value;
    bytes->length += end ? size : 0;
}

static inline void put_byte(struct text *bytes, unsigned value)
{
    text_append_char(bytes, (char)value);
}

static inline void put_uleb(struct text *bytes, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        put_byte(bytes, 0x80 | (value & 0x7f));
    put_byte(bytes, (unsigned)value);
}

static inline void put_sleb(struct text *bytes, int64_t value)
{
    for (; value > 0x3f || value < -0x40; value >>= 7)
        put_byte(bytes, 0x80 | (value & 0x7f));
    put_byte(bytes, value & 0x7f);
}

// Leaves room for the 32-bit length of what follows. Pass the result to end_length.
static inline size_t begin_length(struct text *bytes)
{
    put_uint(bytes, 0, sizeof(uint32_t));
    return bytes->length;
}

static inline void end_length(struct text *bytes, size_t start)
{
    for (size_t i = 0; i < sizeof(uint32_t) && !bytes->failed; i++)
        bytes->data[start - sizeof(uint32_t) + i] = (char)((bytes->length - start) >> 8 * i);
}

// With its terminator. The debuggers print names as they are, so control characters are replaced.
static inline void put_name(struct text *bytes, const char *name)
{
    char *end = text_reserve(bytes, strlen(name) + 1);
    if (!end)
        return;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        bool is_c1 = next[0] == 0xc2 && next[1] >= 0x80 && next[1] < 0xa0;
        *end++ = (char)(*next < ' ' || *next == 0x7f || is_c1 ? '?' : *next);
        next += is_c1;
    }
    *end++ = '\0';
    bytes->length = (size_t)(end - bytes->data);
}
