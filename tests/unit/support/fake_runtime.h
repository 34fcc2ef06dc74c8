// A made-up runtime in the fake memory, shaped like .NET 11 but with offsets that no real one has.
// Fields are named "Type.Field", as in the contracts, and sizes "Type.!".
#pragma once

#include "contracts/runtime.h"
#include "support/fake_memory.h"

#include <jansson.h>

enum {
    STUB_CODE_BLOCK_LAST = 0x3f,
    STUB_CODE_JUMP = 0x21,
    METHOD_DESC_ALIGNMENT = 24,
    TOKEN_REMAINDER_BITS = 9
};

// Starts afresh, with an empty range map and a JIT manager that has no heaps.
void fake_runtime_init(struct data_model model);
void fake_runtime_release(void);

uint64_t offset_of(const char *field);
void put_pointer(uint64_t object, const char *field, uint64_t value);
void put_uint(uint64_t object, const char *field, uint64_t value, size_t size);
uint64_t get_pointer(uint64_t object, const char *field);

// Lays out a field at `offset`, and leaves it out of the descriptor.
void hide_field_at(const char *field, uint64_t offset);
void hide_field(const char *field);

// These take over the value. NULL removes the name.
void publish_global(const char *name, json_t *value);
void publish_contract(const char *name, json_t *version);
void publish_format(int format);

uint64_t fake_range_map(void);
uint64_t fake_jit_manager(void);

// Publishes a new manager, with no heaps, through the global `name`.
uint64_t fake_manager_add(const char *name);

// Writes the descriptor as it now stands, and opens it.
MUST_CHECK struct error *fake_runtime_open_on(struct target *target, struct runtime **runtime);

// The same on a target of its own. The result lasts until the next call.
struct runtime *fake_runtime_open(void);
