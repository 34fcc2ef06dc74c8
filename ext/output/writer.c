// The values of an answer, and what contains them. answer.c has the rest of writer.h.
#include "output/writer.h"

#include "base/cleanup.h"
#include "output/colour.h"
#include "output/escape.h"

enum { LABEL_WIDTH = 22, TOKEN_DIGITS = 8, MAX_DIGITS = 20 };

static void pad(struct writer *out, ptrdiff_t count)
{
    static const char spaces[] = "                                        ";
    if (count > 0)
        text_append_bytes(&out->buffer, spaces, MIN((size_t)count, strlen(spaces)));
}

static void begin_json_value(struct writer *out, const char *key)
{
    size_t length = key ? strlen(key) : 0;
    char *next = text_reserve(&out->buffer, length + strlen(",\"\":"));
    if (!next)
        return;
    if (out->needs_comma)
        *next++ = ',';
    if (key) {
        *next++ = '"';
        next = mempcpy(next, key, length);
        *next++ = '"';
        *next++ = ':';
    }
    out->buffer.length = (size_t)(next - out->buffer.data);
    out->needs_comma = true;
}

static bool in_text_row(const struct writer *out)
{
    return !out->json && out->columns && out->depth > out->table_depth;
}

// Starts a value about `width` characters wide. Returns false if this form leaves it out.
static bool begin_value(struct writer *out, const char *key, const char *label, size_t width)
{
    if (out->json) {
        if (!key && out->open[out->depth - 1] == '}')
            return false;
        begin_json_value(out, key);
    } else if (in_text_row(out)) {
        const struct column *column = out->next_column;
        if (!key || !column->key || strcmp(column->key, key) != 0)
            return false;
        pad(out, column != out->columns);
        pad(out, column->width - (ptrdiff_t)width);
    } else {
        if (!label)
            return false;
        text_append(&out->buffer, label);
        text_append_char(&out->buffer, ':');
        pad(out, MAX(1, LABEL_WIDTH - 1 - (ptrdiff_t)strlen(label)));
    }
    return true;
}

static void end_value(struct writer *out, size_t width)
{
    if (in_text_row(out)) {
        const struct column *column = out->next_column++;
        if (out->next_column->key)
            pad(out, -column->width - (ptrdiff_t)width);
    } else if (!out->json) {
        text_append_char(&out->buffer, '\n');
    }
}

// A value that needs no escaping.
static void put(struct writer *out, const char *key, const char *label, const char *value, size_t length)
{
    if (!begin_value(out, key, label, length))
        return;
    text_append_bytes(&out->buffer, value, length);
    end_value(out, length);
}

void out_null(struct writer *out, const char *key)
{
    const char *value = out->json ? "null" : "-";
    put(out, key, NULL, value, strlen(value));
}

void out_string(struct writer *out, const char *key, const char *label, const char *value)
{
    if (!value) {
        out_null(out, key);
        return;
    }
    size_t width = in_text_row(out) ? strlen(value) : 0;
    if (!begin_value(out, key, label, width))
        return;
    if (out->json) {
        text_append_char(&out->buffer, '"');
        escape_for_json(&out->buffer, value);
        text_append_char(&out->buffer, '"');
    } else {
        escape_for_terminal(&out->buffer, value);
    }
    end_value(out, width);
}

void out_number(struct writer *out, const char *key, const char *label, uint64_t value)
{
    char digits[MAX_DIGITS];
    char *first = digits + sizeof digits;
    do {
        *--first = (char)('0' + value % 10);
    } while (value /= 10);
    put(out, key, label, first, (size_t)(digits + sizeof digits - first));
}

void out_literal(struct writer *out, const char *key, const char *label, const struct text *value)
{
    out->buffer.failed |= value->failed;
    if (value->length)
        put(out, key, label, value->data, value->length);
}

void out_number_or_null(struct writer *out, const char *key, uint64_t value)
{
    if (value)
        out_number(out, key, NULL, value);
    else
        out_null(out, key);
}

void out_bool(struct writer *out, const char *key, const char *label, bool value)
{
    const char *word = out->json ? (value ? "true" : "false") : (value ? "yes" : "no");
    put(out, key, label, word, strlen(word));
}

// With "0x" unless the width makes plain that it is hexadecimal; in JSON, a string.
static void put_hex(struct writer *out, const char *key, const char *label, uint64_t value, size_t min_digits)
{
    size_t digits = MAX(min_digits, (size_t)(67 - __builtin_clzll(value | 1)) / 4);
    bool has_prefix = min_digits < ADDRESS_WIDTH;
    size_t width = digits + (has_prefix ? strlen("0x") : 0);
    char *next =
        begin_value(out, key, label, width) ? text_reserve(&out->buffer, width + strlen("\"\"")) : NULL;
    if (!next)
        return;
    if (out->json)
        *next++ = '"';
    if (has_prefix)
        next = mempcpy(next, "0x", strlen("0x"));
    for (size_t i = digits; i--; value >>= 4)
        next[i] = "0123456789abcdef"[value & 0xf];
    next += digits;
    if (out->json)
        *next++ = '"';
    out->buffer.length = (size_t)(next - out->buffer.data);
    end_value(out, width);
}

void out_address(struct writer *out, const char *key, const char *label, uint64_t value)
{
    put_hex(out, key, label, value, out->json ? 1 : ADDRESS_WIDTH);
}

void out_address_or_null(struct writer *out, const char *key, const char *label, uint64_t value)
{
    if (value)
        out_address(out, key, label, value);
    else
        out_null(out, key);
}

void out_hex_number(struct writer *out, const char *key, const char *label, uint64_t value)
{
    if (out->json)
        out_number(out, key, label, value);
    else
        put_hex(out, key, label, value, 1);
}

void out_token(struct writer *out, const char *key, const char *label, uint32_t token)
{
    put_hex(out, key, label, token, out->json ? TOKEN_DIGITS : ADDRESS_WIDTH);
}

static void begin(struct writer *out, const char *key, const char brackets[2])
{
    if (out->json) {
        if (out->depth)
            begin_json_value(out, key);
        text_append_char(&out->buffer, brackets[0]);
        out->needs_comma = false;
    }
    out->open[out->depth++] = brackets[1];
}

void out_begin_object(struct writer *out, const char *key)
{
    begin(out, key, "{}");
}

void out_begin_array(struct writer *out, const char *key)
{
    begin(out, key, "[]");
}

void out_begin_row(struct writer *out)
{
    out_begin_object(out, NULL);
    out->next_column = out->columns;
}

void out_begin_table(struct writer *out, const char *key, const struct column *columns)
{
    out_begin_array(out, key);
    out->columns = columns;
    out->table_depth = out->depth;
    if (out->json)
        return;
    colour_begin_heading(out);
    out_begin_row(out);
    for (const struct column *column = columns; column->key; column++)
        out_string(out, column->key, NULL, column->title);
    out_end(out);
    colour_end_heading(out);
}

void out_end(struct writer *out)
{
    if (in_text_row(out) && out->depth == out->table_depth + 1)
        text_append_char(&out->buffer, '\n');
    if (out->depth == out->table_depth)
        out->columns = NULL;
    out->depth--;
    out->needs_comma = true;
    if (out->json)
        text_append_char(&out->buffer, out->open[out->depth]);
}

void out_line(struct writer *out, const char *format, ...)
{
    if (out->json)
        return;
    out->line.length = 0;
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&out->line, format, arguments);
    va_end(arguments);
    out->buffer.failed |= out->line.failed;
    escape_for_terminal(&out->buffer, text_string(&out->line));
    out_blank_line(out);
}

size_t out_mark(const struct writer *out)
{
    return out->buffer.length;
}

struct error *out_take_back(struct writer *out, size_t mark, struct arena *arena, struct span *values)
{
    TRY(text_error(&out->buffer));
    values->size = out->buffer.length - mark;
    values->data = arena_copy(arena, text_string(&out->buffer) + mark, values->size);
    out->buffer.length = mark;
    return values->data ? NULL : error_no_memory();
}

void out_repeat(struct writer *out, struct span values)
{
    if (values.size)
        text_append_bytes(&out->buffer, (const char *)values.data, values.size);
}

void out_blank_line(struct writer *out)
{
    if (!out->json)
        text_append_char(&out->buffer, '\n');
}

void out_paragraph(struct writer *out)
{
    size_t length = out->buffer.length;
    if (length < 2 || memcmp(out->buffer.data + length - 2, "\n\n", 2) != 0)
        out_blank_line(out);
}
