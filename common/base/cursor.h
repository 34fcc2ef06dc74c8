// A bounded reader of binary data. After the first overrun every read gives zero and `overrun` stays
// set, so a parser reads straight down and checks once.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct span {
    const uint8_t *data;
    size_t size;
};

// How a target stores integers and pointers.
struct data_model {
    uint8_t pointer_size;
    bool big_endian;
};

struct cursor {
    struct span bytes;
    size_t position;
    struct data_model model; // little-endian unless set
    bool overrun;
};

// Decodes an unsigned integer of up to eight bytes.
static inline uint64_t decode_uint(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;
    // Copies of constant sizes compile to single loads.
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && !big_endian && (size == 8 || size == 4)) {
        if (size == 8)
            memcpy(&value, bytes, 8);
        else
            memcpy(&value, bytes, 4);
        return value;
    }
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

// Empty if the part does not lie wholly inside.
struct span span_part(struct span whole, uint64_t offset, uint64_t size);

void cursor_seek(struct cursor *cursor, uint64_t position);
void cursor_skip(struct cursor *cursor, uint64_t size);
struct span cursor_bytes(struct cursor *cursor, uint64_t size);
uint64_t cursor_uint(struct cursor *cursor, size_t size);
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_pointer(struct cursor *cursor);

// A terminated string inside the data, or "" after an overrun.
const char *cursor_string(struct cursor *cursor);

// ECMA-335's variable-length unsigned integer (II.23.2).
uint32_t cursor_compressed(struct cursor *cursor);
int32_t cursor_compressed_signed(struct cursor *cursor);
