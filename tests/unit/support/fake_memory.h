// The memory of a made-up process. Only bytes that a test has written are readable, so a read at the
// wrong offset, or one that is too wide, fails. There is one per test, released by the test runner.
#pragma once

#include "support/bytes.h"
#include "target/target.h"

// Starts afresh.
void memory_init(struct data_model model);
void memory_release(void);

struct data_model memory_model(void);

// The address of 64 KiB that nothing else uses. It stays unreadable until it is written.
uint64_t memory_reserve(void);

void memory_write(uint64_t address, const void *data, size_t size);
void memory_write_uint(uint64_t address, uint64_t value, size_t size);
void memory_write_pointer(uint64_t address, uint64_t value);
void memory_zero(uint64_t address, size_t size);
void memory_forget(uint64_t address, size_t size);

// These write to a new place and give its address.
uint64_t memory_add(const void *data, size_t size);
uint64_t memory_add_pointer(uint64_t value);

uint64_t memory_read_uint(uint64_t address, size_t size);

// Sees later writes too. It has no mappings and no threads. The caller destroys it.
struct target *memory_create_target(void);

// The same, with one executable mapping of native code, and threads that all have these registers.
// With NULL they have none.
enum { FAKE_NATIVE_START = 0x400000, FAKE_NATIVE_END = 0x410000 };
struct target *memory_create_process(const struct registers *registers);

// Writes a contract descriptor's header, JSON and pointer table, and gives the header's address.
uint64_t memory_add_descriptor(const char *json, const uint64_t *pointers, size_t pointer_count);
