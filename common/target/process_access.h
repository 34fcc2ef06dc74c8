// The system calls that read another process on this machine.
#pragma once

#include "target/registers.h"

#include <sys/types.h>

// Gives the number of bytes before the first that cannot be read, or -1 with errno set.
ssize_t process_read(pid_t thread, uint64_t address, void *buffer, size_t size);

// For a stopped thread that the calling thread traces. For any other `was_read` is false.
MUST_CHECK struct error *traced_thread_registers(pid_t thread, struct registers *registers, bool *was_read);
