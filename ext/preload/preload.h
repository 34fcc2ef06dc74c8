// What the parts of the library share.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

// Makes a write that the kernel has refused, if it is to the runtime's code. Returns how many bytes it wrote,
// and keeps errno.
size_t write_code(pid_t thread, uint64_t address, const uint8_t *bytes, size_t size);
