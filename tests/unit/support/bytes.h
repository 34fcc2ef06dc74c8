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

// These add zeros.
void bytes_pad_to(struct bytes *bytes, size_t size);
void bytes_align(struct bytes *bytes, size_t alignment);

struct span bytes_span(const struct bytes *bytes);

// The first `size` bytes in an allocation of just that size, so that ASan sees any overrun. Free it.
uint8_t *bytes_exact_copy(const struct bytes *bytes, size_t size);
