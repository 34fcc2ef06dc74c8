// The frame of an answer: its beginning and end, its parts, its warnings, and its way to the sink.
#include "output/writer.h"

#include "base/cleanup.h"

enum { STREAM_THRESHOLD = 64 * 1024, MAX_WARNINGS = 20 };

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
