// Reads the runtime's structures by the names in layout.def. A reader keeps its first error and gives
// zero from then on, so a contract reads straight down and checks once, with reader_finish.
#pragma once

#include "base/cleanup.h"
#include "base/text.h"
#include "contracts/runtime.h"

enum { MAX_STRING_LENGTH = 1 << 16 };

struct reader {
    struct runtime *runtime;
    struct error *error;
};

#define READER(name, of_runtime) CLEANUP(reader_deinit) struct reader name = {.runtime = (of_runtime)}

static inline void reader_deinit(struct reader *in)
{
    if (in->error)
        error_destroy(in->error);
}

// Hands over the first error, if any. The reader can be used again afterwards.
MUST_CHECK static inline struct error *reader_finish(struct reader *in)
{
    return TAKE(in->error);
}

static inline bool reader_has(const struct reader *in, enum layout_entry entry)
{
    return layout_has(&in->runtime->layout, entry);
}

static inline uint64_t pointer_size(const struct reader *in)
{
    return in->runtime->model.pointer_size;
}

// A type's size or a global's value.
uint64_t layout_value(struct reader *in, enum layout_entry entry);

uint64_t field_address(struct reader *in, uint64_t object, enum layout_entry field);
uint64_t read_field(struct reader *in, uint64_t object, enum layout_entry field);

// The pointer held by the variable whose address is the global.
uint64_t read_variable(struct reader *in, enum layout_entry global);

uint64_t read_uint(struct reader *in, uint64_t address, size_t size);
uint64_t read_pointer(struct reader *in, uint64_t address);

// For what never changes once its image is loaded, and so may come from the image's file.
uint64_t read_constant(struct reader *in, uint64_t address, size_t size);

// An element of an array of pointers.
uint64_t read_element(struct reader *in, uint64_t array, uint64_t index);

// These append a terminated string of the target to `text`, as UTF-8.
void read_utf8(struct reader *in, uint64_t address, struct text *text);
void read_utf16(struct reader *in, uint64_t address, struct text *text);

// A NUL or half of a surrogate pair becomes U+FFFD.
void read_counted_utf16(struct reader *in, uint64_t address, size_t length, struct text *text);
