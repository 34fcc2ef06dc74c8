// What the parts of the library share.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

// Makes a write that the kernel has refused, if it is to the runtime's code. Returns how many bytes it wrote,
// and keeps errno.
size_t write_code(pid_t thread, uint64_t address, const uint8_t *bytes, size_t size);

// Give the first the signal that a thread has stopped with. The second returns the data to make a request
// with.
void children_note_signal(pid_t thread, int number);
uintptr_t children_amend_request(enum __ptrace_request request, pid_t thread, uintptr_t data);

typedef long ptrace_function(enum __ptrace_request request, ...);

// Before a detach: withdraws the SIGSTOPs that the debugger has sent, if the thread has yet to take one.
void own_stops_cancel(ptrace_function *real_ptrace, pid_t thread);
