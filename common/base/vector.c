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

static bool is_sorted(const char *items, size_t count, size_t item_size)
{
    for (size_t i = 1; i < count; i++) {
        if (key_of(items + i * item_size) < key_of(items + (i - 1) * item_size))
            return false;
    }
    return true;
}

// Copies the items in the order of one byte of their keys. Returns false, and leaves them, if all have the
// same.
static bool order_by_byte(const char *items, char *ordered, size_t count, size_t item_size, unsigned shift)
{
    size_t places[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++)
        places[(uint8_t)(key_of(items + i * item_size) >> shift) + 1]++;
    if (places[(uint8_t)(key_of(items) >> shift) + 1] == count)
        return false;
    for (size_t i = 1; i <= UINT8_MAX; i++)
        places[i] += places[i - 1];
    for (const char *item = items; item < items + count * item_size; item += item_size)
        memcpy(ordered + places[(uint8_t)(key_of(item) >> shift)]++ * item_size, item, item_size);
    return true;
}

// Addresses differ in few of their bytes, so on many small items a radix sort is far ahead of qsort.
void sort_by_key(void *items, size_t count, size_t item_size)
{
    enum { MANY = 4096, SMALL = 16 };
    if (is_sorted(items, count, item_size))
        return;
    char *scratch = count >= MANY && item_size <= SMALL && memory_is_free(count * item_size)
                        ? malloc(count * item_size)
                        : NULL;
    if (!scratch) {
        qsort(items, count, item_size, compare_keys);
        return;
    }
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (order_by_byte(items, scratch, count, item_size, shift))
            memcpy(items, scratch, count * item_size);
    }
    free(scratch);
}
