// The allocating functions that our code calls, and jansson's. The linker puts these in their place.
#pragma once

#include <stdbool.h>

// Asked at each allocation, from a function that the allocator's caller called. The program defines it.
bool allocation_should_fail(void);

void failing_allocator_init(void);
