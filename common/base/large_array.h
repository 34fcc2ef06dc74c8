// Zeroed arrays with an element for each object of a heap.
#pragma once

#include "base/error.h"

// Takes the address of the pointer. One of over a megabyte is aligned to 64 bytes. The memory is taken at
// once, so that a lack of it shows here.
#define large_array_create(array, count) large_array_allocate((array), (count), sizeof **(array), false)

// For one of which little may be written. Where memory is plentiful, it is taken only as it is used.
#define large_array_create_sparse(array, count) large_array_allocate((array), (count), sizeof **(array), true)

MUST_CHECK struct error *large_array_allocate(void *array, size_t count, size_t item_size, bool is_sparse);

// Takes the address of the pointer too, and clears it.
void large_array_destroy(void *array);

#define LARGE_ARRAY(type, name) __attribute__((cleanup(large_array_destroy))) type *name = NULL
