// Builds small binary files and structures.
#pragma once

#include "base/cursor.h"

enum { MODEL_COUNT = 4, BYTES_CAPACITY = 16384 };

// 64 and 32 bits, each little- and big-endian.
extern const struct data_model all_models[MODEL_COUNT];
extern const struct data_model x64_model;

struct bytes {
    struct data_model model;
    size_t size;
    uint8_t data[BYTES_CAPACITY];
};

void encode_uint(uint8_t *into, uint64_t value, size_t size, bool big_endian);

void bytes_add(struct bytes *bytes, const void *data, size_t size);
void bytes_add_uint(struct bytes *bytes, uint64_t value, size_t size);
void bytes_add_pointer(struct bytes *bytes, uint64_t value);
void bytes_add_string(struct bytes *bytes, const char *string);

// Takes pairs of digits, with or without spaces between them: "48 83 ec 28".
void bytes_add_hex(struct bytes *bytes, const char *hex);

// These add zeros.
void bytes_pad_to(struct bytes *bytes, size_t size);
void bytes_align(struct bytes *bytes, size_t alignment);

struct span bytes_span(const struct bytes *bytes);

// The first `size` bytes in an allocation of just that size, so that ASan sees any overrun. Free it.
uint8_t *bytes_exact_copy(const struct bytes *bytes, size_t size);

// Random bytes, or more often `sound` with a few bytes changed and perhaps its end cut off, which gets past
// a parser's first checks. The result is an exact copy: free it.
uint8_t *bytes_damaged_copy(const struct bytes *sound, uint64_t *random, size_t *size);
