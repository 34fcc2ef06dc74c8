// Linux grants more memory than it has, and then kills a process that uses it. So large requests ask first.
#pragma once

#include "base/error.h"

// What this process can still take, by the machine's memory and swap and by the limits of its control groups.
// `root` is "" outside tests.
uint64_t free_memory_bytes(const char *root);

// Small sizes are granted without asking.
bool memory_is_free(size_t size);
