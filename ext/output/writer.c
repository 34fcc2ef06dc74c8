#include "output/writer.h"

#include "base/cleanup.h"
#include "output/colour.h"
#include "output/escape.h"

enum { LABEL_WIDTH = 22, TOKEN_DIGITS = 8, STREAM_THRESHOLD = 64 * 1024, MAX_WARNINGS = 20, MAX_DIGITS = 20 };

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

static void put_failure(struct writer *out, const struct error *failure)
{
    if (!failure)
        return;
    out_begin_object(out, "error");
    out_string(out, "code", NULL, error_code_name(failure->code));
    out_string(out, "message", NULL, failure->message);
    out_end(out);
}

struct writer_part out_begin_part(struct writer *out, const char *key)
{
    out_begin_object(out, key);
    struct writer_part part = {out->depth, out->is_partial};
    out->is_partial = false;
    return part;
}

void out_end_part(struct writer *out, struct writer_part part, const struct error *failure)
{
    while (out->depth > part.depth)
        out_end(out);
    put_failure(out, failure);
    out_end(out);
    out->is_partial |= part.was_partial;
}

void writer_init(struct writer *out, struct sink sink, bool json, const char *command)
{
    *out = (struct writer){.sink = sink, .json = json};
    out_begin_object(out, NULL);
    out_string(out, "command", NULL, command);
}

static struct error *flush(struct writer *out, enum stream stream)
{
    TRY(text_error(&out->buffer));
    size_t size = out->buffer.length;
    out->buffer.length = 0;
    return size ? out->sink.write(out->sink.context, stream, out->buffer.data, size) : NULL;
}

struct error *out_stream(struct writer *out)
{
    return out->deferred || out->buffer.length < STREAM_THRESHOLD ? text_error(&out->buffer)
                                                                  : flush(out, STREAM_OUTPUT);
}

static struct error *add_warning(struct writer *out, const char *message, bool is_gap)
{
    out->is_partial |= is_gap;
    vector_foreach (known, &out->warnings) {
        if (strcmp(known->message, message) == 0)
            return NULL;
    }
    if (out->warnings.count == MAX_WARNINGS) {
        out->dropped_warnings++;
        return NULL;
    }
    TRY(vector_make_room(&out->warnings, sizeof *out->warnings.items));
    char *copy = strdup(message);
    return copy ? vector_push(&out->warnings, (struct warning){copy, is_gap}) : error_no_memory();
}

struct error *out_tolerate(struct writer *out, struct error *error)
{
    if (!error || error_is_fatal(error))
        return error;
    CLEANUP(error_cleanup) struct error *warning = error;
    return add_warning(out, warning->message, true);
}

struct error *out_warn_first(struct writer *out, const char *message)
{
    if (out->warnings.count == MAX_WARNINGS) {
        free(out->warnings.items[--out->warnings.count].message);
        out->dropped_warnings++;
    }
    size_t others = out->warnings.count;
    TRY(add_warning(out, message, true));
    if (out->warnings.count > others) {
        struct warning added = out->warnings.items[others];
        memmove(out->warnings.items + 1, out->warnings.items, others * sizeof added);
        out->warnings.items[0] = added;
    }
    return NULL;
}

struct error *out_notice(struct writer *out, const char *message)
{
    return add_warning(out, message, false);
}

bool writer_is_complete(const struct writer *out)
{
    return !out->is_partial;
}

static void put_warning(struct writer *out, const char *message, bool is_gap)
{
    out_string(out, NULL, NULL, message);
    out_line(out, "warning: %s%s", is_gap ? "partial answer: " : "", message);
}

static struct error *write_ending(struct writer *out, const struct error *failure)
{
    while (out->depth > 1)
        out_end(out);
    if (!out->json)
        TRY(flush(out, STREAM_OUTPUT));
    out_bool(out, "complete", NULL, !failure && writer_is_complete(out));
    out_begin_array(out, "warnings");
    vector_foreach (warning, &out->warnings)
        put_warning(out, warning->message, warning->is_gap);
    if (out->dropped_warnings) {
        CLEANUP(text_deinit) struct text summary = {0};
        text_printf(&summary, "%zu more warnings are not shown", out->dropped_warnings);
        put_warning(out, text_string(&summary), out->is_partial);
    }
    out_end(out);
    if (!out->json)
        return flush(out, STREAM_WARNINGS);
    put_failure(out, failure);
    out_end(out);
    text_append_char(&out->buffer, '\n');
    return flush(out, STREAM_OUTPUT);
}

struct error *writer_finish(struct writer *out, const struct error *failure)
{
    struct error *error = write_ending(out, failure);
    vector_foreach (warning, &out->warnings)
        free(warning->message);
    vector_deinit(&out->warnings);
    text_deinit(&out->buffer);
    text_deinit(&out->line);
    return error;
}
