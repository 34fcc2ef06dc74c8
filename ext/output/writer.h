// The one way that commands give answers. The same calls make the text and the JSON form.
//
// A value has a JSON key and a text label, and is left out of a form where that is NULL. In text it
// is a "Label: value" line; inside a table it fills the next column if that has its key.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/vector.h"

enum stream { STREAM_OUTPUT, STREAM_WARNINGS };

struct sink {
    struct error *(*write)(void *context, enum stream stream, const char *bytes, size_t size);
    void *context;
    bool has_styles; // the output goes to a terminal that shows them
};

// A table's columns end with a NULL key. A negative width aligns to the left.
struct column {
    const char *key;
    const char *title;
    int width;
};

enum { ADDRESS_WIDTH = 16, MAX_NESTING = 128 };

struct writer {
    bool json;
    bool deferred; // keep everything until writer_finish, because the sink may block
    struct sink sink;
    struct text buffer;
    struct text line;       // out_line's, before escaping
    char open[MAX_NESTING]; // what closes each open container
    unsigned depth;
    bool needs_comma;
    const struct column *columns; // of the open table
    const struct column *next_column;
    unsigned table_depth;
    VECTOR(struct warning {
        char *message;
        bool is_gap;
    }) warnings;
    bool is_partial;
    size_t dropped_warnings;
};

// `command` is NULL when no command was recognised.
void writer_init(struct writer *out, struct sink sink, bool json, const char *command);

// Ends the answer, with `failure` if the command failed, and releases the writer. Fails only if the
// sink does. In text the failure is the caller's to show.
MUST_CHECK struct error *writer_finish(struct writer *out, const struct error *failure);

bool writer_is_complete(const struct writer *out);

// Consumes `error`, if any, and makes it a warning of a partial answer. A fatal error is returned.
MUST_CHECK struct error *out_tolerate(struct writer *out, struct error *error);

// A warning of a partial answer that explains the others, and so goes before them.
MUST_CHECK struct error *out_warn_first(struct writer *out, const char *message);

// A warning that leaves the answer complete.
MUST_CHECK struct error *out_notice(struct writer *out, const char *message);

// Passes on what has gathered, if it is much. Call it between the items of a long answer.
MUST_CHECK struct error *out_stream(struct writer *out);

// `key` is NULL for an element of an array. Each of these is closed by out_end.
void out_begin_object(struct writer *out, const char *key);
void out_begin_array(struct writer *out, const char *key);
void out_begin_table(struct writer *out, const char *key, const struct column *columns);
void out_begin_row(struct writer *out); // outside a table, the same as an object
void out_end(struct writer *out);

// A null has no line in text, and is "-" in a table. A NULL string is a null.
void out_null(struct writer *out, const char *key);
void out_string(struct writer *out, const char *key, const char *label, const char *value);
void out_number(struct writer *out, const char *key, const char *label, uint64_t value);
void out_bool(struct writer *out, const char *key, const char *label, bool value);
void out_address(struct writer *out, const char *key, const char *label, uint64_t value);
void out_number_or_null(struct writer *out, const char *key, uint64_t value);
void out_address_or_null(struct writer *out, const char *key, const char *label, uint64_t value);

// Beyond 2^53, which many readers of JSON would round, these are strings of digits.
void out_signed(struct writer *out, const char *key, const char *label, int64_t value);
void out_unsigned(struct writer *out, const char *key, const char *label, uint64_t value);

// JSON has no NaN or infinities, so they are the strings "NaN", "Infinity" and "-Infinity".
void out_real(struct writer *out, const char *key, const char *label, double value, bool is_single);

// A string of JSON alone, which keeps NULs and halves of surrogate pairs.
void out_utf16(struct writer *out, const char *key, const uint16_t *units, size_t count);

// A number in JSON that text shows as 0x1f.
void out_hex_number(struct writer *out, const char *key, const char *label, uint64_t value);

// "0x06000001" in JSON, and as wide as an address in text, as in SOS.
void out_token(struct writer *out, const char *key, const char *label, uint32_t token);

// For the writer's own parts: a value that is valid as it is in either form.
void out_literal(struct writer *out, const char *key, const char *label, const struct text *value);

// A line of the text form alone.
PRINTF_LIKE(2) void out_line(struct writer *out, const char *format, ...);
PRINTF_LIKE(2) void out_heading(struct writer *out, const char *format, ...); // the titles of columns
void out_blank_line(struct writer *out);
void out_paragraph(struct writer *out); // a blank line, unless one was just put

// An object that holds another command's answer, which is told only of its own gaps. `failure` becomes
// its `error`.
struct writer_part {
    unsigned depth;
    bool was_partial;
};
struct writer_part out_begin_part(struct writer *out, const char *key);
void out_end_part(struct writer *out, struct writer_part part, const struct error *failure);

// Values can be made once and repeated: take a mark, write them outside any table, and take them back.
// They can then go anywhere in an object but first.
size_t out_mark(const struct writer *out);
MUST_CHECK struct error *out_take_back(struct writer *out, size_t mark, struct arena *arena,
                                       struct span *values);
void out_repeat(struct writer *out, struct span values);
