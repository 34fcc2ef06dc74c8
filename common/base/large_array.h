// Zeroed arrays with an element for each object of a heap.
#pragma once

#include "base/error.h"

// Takes the address of the pointer. One of over a megabyte is aligned to 64 bytes. The memory is taken at
// once, so that a lack of it shows here.
#define large_array_create(array, count) large_array_allocate((array), (count), sizeof **(array))

MUST_CHECK struct error *large_array_allocate(void *array, size_t count, size_t item_size);

// Takes the address of the pointer too, and clears it.
void large_array_destroy(void *array);

#define LARGE_ARRAY(type, name) __attribute__((cleanup(large_array_destroy))) type *name = NULL
