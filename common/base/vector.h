// A growable array of any type. Zero-initialise it, and release it with vector_deinit.
#pragma once

#include "base/error.h"

#include <stddef.h>

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

#define vector_push(vector, ...)                                                                             \
    ({                                                                                                       \
        struct error *push_error_ = vector_make_room((vector), sizeof *(vector)->items);                     \
        if (!push_error_)                                                                                    \
            (vector)->items[(vector)->count++] = (__VA_ARGS__);                                              \
        push_error_;                                                                                         \
    })

// The first test keeps an empty vector's null pointer out of the arithmetic.
#define vector_foreach(item, vector)                                                                         \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                               \
         item && item < (vector)->items + (vector)->count; item++)

MUST_CHECK struct error *vector_make_room(void *vector, size_t item_size);
void vector_deinit(void *vector);

// Searches `items`, sorted by the uint64_t that each begins with. Returns the last item whose key is
// at most `key`, or NULL.
const void *sorted_floor(const void *items, size_t count, size_t item_size, uint64_t key);
void sort_by_key(void *items, size_t count, size_t item_size);

#define vector_floor(vector, key)                                                                            \
    ((const __typeof__(*(vector)->items) *)sorted_floor((vector)->items, (vector)->count,                    \
                                                        sizeof *(vector)->items, key))
#define vector_sort(vector) sort_by_key((vector)->items, (vector)->count, sizeof *(vector)->items)
