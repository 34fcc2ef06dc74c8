#include "base/vector.h"

#include "base/free_memory.h"

#include <stdlib.h>
#include <string.h>

// Every vector has this layout. It is copied in and out, since the types may not alias.
typedef VECTOR(void) any_vector;

struct error *vector_make_room(void *vector, size_t item_size)
{
    any_vector any;
    memcpy(&any, vector, sizeof any);
    if (any.count < any.capacity)
        return NULL;
    any.capacity = any.capacity ? any.capacity * 2 : 8;
    any.items =
        memory_is_free(any.count * item_size) ? reallocarray(any.items, any.capacity, item_size) : NULL;
    if (!any.items)
        return error_no_memory();
    memcpy(vector, &any, sizeof any);
    return NULL;
}

void vector_deinit(void *vector)
{
    any_vector any;
    memcpy(&any, vector, sizeof any);
    free(any.items);
    memset(vector, 0, sizeof any);
}

static uint64_t key_of(const void *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

const void *sorted_floor(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_of((const char *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (const char *)items + (low - 1) * item_size : NULL;
}

static int compare_keys(const void *left, const void *right)
{
    return (key_of(left) > key_of(right)) - (key_of(left) < key_of(right));
}

void sort_by_key(void *items, size_t count, size_t item_size)
{
    if (count)
        qsort(items, count, item_size, compare_keys);
}
