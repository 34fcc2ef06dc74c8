// A string builder. It remembers running out of memory, so callers append freely and check once.
#pragma once

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

struct text {
    char *data; // not terminated: see text_string
    size_t length;
    size_t capacity;
    bool failed;
};

// Makes room for `extra` more bytes and a terminator.
bool text_grow(struct text *text, size_t extra);

// Room for `size` bytes at the end, or NULL. The caller adds what it wrote to `length`.
static inline char *text_reserve(struct text *text, size_t size)
{
    return text->capacity - text->length > size || text_grow(text, size) ? text->data + text->length : NULL;
}

static inline void text_append_bytes(struct text *text, const char *bytes, size_t size)
{
    char *end = text_reserve(text, size);
    if (!end)
        return;
    memcpy(end, bytes, size);
    text->length += size;
}

static inline void text_append(struct text *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

static inline void text_append_char(struct text *text, char character)
{
    if (text_reserve(text, 1))
        text->data[text->length++] = character;
}

void text_append_code_point(struct text *text, uint32_t code_point);
// Just enough digits to read back as the same number, with a point in any locale.
void text_append_real(struct text *text, double value, bool is_single);
PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);
VPRINTF_LIKE(2) void text_vprintf(struct text *text, const char *format, va_list arguments);

// The terminated contents, valid until the next append.
const char *text_string(struct text *text);

MUST_CHECK struct error *text_error(const struct text *text);
void text_deinit(struct text *text);

// Either may be NULL.
static inline bool strings_are_equal(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

// The ending of a noun after a count.
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void strings_sort(const char **strings, size_t count);

// The part of a path after its last slash.
const char *path_base_name(const char *path);
