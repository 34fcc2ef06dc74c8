#include "output/trace_reader.h"

#include "base/cleanup.h"
#include "base/json_parse.h"
#include "output/trace_formats.h"

#include <errno.h>
#include <stdio.h>

enum { LINES_PER_POLL = 256, MAX_LINE_MEBIBYTES = 32 };

struct reading {
    struct trace_summary *summary;
    uint64_t last_order;
    bool has_gaps;
    bool is_cut;
};

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static struct error *malformed(const char *what)
{
    return error_new(ERROR_BAD_DATA, "%s. Give a file in JSON Lines that 'jittrace start' wrote", what);
}

static struct error *read_stack(json_t *frames, struct trace_record *record)
{
    if (!json_is_array(frames))
        return malformed("its stack is no array");
    for (size_t i = 0; i < json_array_size(frames); i++) {
        json_t *frame = json_array_get(frames, i);
        struct call_site site = {
            .method = json_string_value(json_object_get(frame, "method")),
            .module = json_string_value(json_object_get(frame, "module")),
            .file = json_string_value(json_object_get(frame, "file")),
            .line = (uint32_t)json_integer_value(json_object_get(frame, "line")),
        };
        if (!site.method)
            return malformed("a frame has no method");
        TRY(vector_push(&record->stack, site));
    }
    return NULL;
}

static struct error *add_record(json_t *object, struct reading *reading)
{
    struct trace_summary *summary = reading->summary;
    json_int_t format = json_integer_value(json_object_get(object, "format"));
    if (format > TRACE_FORMAT_VERSION)
        return error_new(ERROR_UNSUPPORTED,
                         "it has format %lld, and this clrlens knows up to %d. Get a newer one", format,
                         TRACE_FORMAT_VERSION);
    CLEANUP(trace_record_deinit) struct trace_record record = {0};
    json_int_t order;
    json_int_t filtered;
    json_int_t duration;
    json_int_t size;
    int is_background;
    int is_cut;
    json_t *module;
    json_t *frames;
    json_error_t failure;
    if (json_unpack_ex(object, &failure, 0, "{s:I, s:I, s:I, s:I, s:I, s:b, s:b, s:o, s:{s:{s:s, s:o}}}",
                       "format", &format, "order", &order, "filtered", &filtered, "duration_ns", &duration,
                       "native_size", &size, "background", &is_background, "stack_is_cut", &is_cut, "stack",
                       &frames, "function", "type", "namespace", &record.type.name_space, "module",
                       &module) != 0)
        return malformed(failure.text);
    if (order < 1 || filtered < 0 || duration < 0 || size < 0)
        return malformed("a count, a duration or a size is out of range");
    // Traces that were joined begin again at 1.
    uint64_t previous = (uint64_t)(order - filtered - 1);
    reading->has_gaps |= previous && previous != reading->last_order;
    reading->last_order = (uint64_t)order;
    summary->filtered += (uint64_t)filtered;
    record.duration_ns = (uint64_t)duration;
    record.native_size = (uint64_t)size;
    record.is_background = is_background;
    record.is_cut = is_cut;
    record.type.module = json_string_value(module);
    record.tier = json_string_value(json_object_get(object, "tier"));
    const char *problem = json_string_value(json_object_get(object, "problem"));
    record.problem = problem ? error_new(ERROR_BAD_DATA, "%s", problem) : NULL;
    TRY(read_stack(frames, &record));
    return trace_summary_add(summary, &record);
}

static struct error *add_line(const char *line, size_t size, struct reading *reading)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped =
        strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0 ? strlen(byte_order_mark) : 0;
    skipped += strspn(line + skipped, " \t\r\n");
    if (skipped == size)
        return NULL;
    json_error_t failure;
    json_auto_t *object = NULL;
    TRY(json_parse(line + skipped, size - skipped, &object, &failure));
    if (object)
        return add_record(object, reading);
    reading->is_cut = reading->last_order && line[skipped] == '{' && line[size - 1] != '\n';
    return reading->is_cut ? NULL : malformed(failure.text);
}

// With its newline, if it has one. It is empty at the end.
static struct error *read_line(FILE *stream, struct text *line)
{
    line->length = 0;
    for (int byte = 0; byte != '\n' && !line->failed && (byte = getc_unlocked(stream)) != EOF;) {
        if (line->length == MAX_LINE_MEBIBYTES << 20)
            return error_new(ERROR_BAD_DATA,
                             "it is over %d MiB long. Give a file that 'jittrace start' wrote",
                             MAX_LINE_MEBIBYTES);
        text_append_char(line, (char)byte);
    }
    return text_error(line);
}

struct error *trace_read_summary(const char *path, bool (*interrupted)(void *context), void *context,
                                 struct trace_summary *summary, struct error **gap)
{
    CLEANUP(close_stream) FILE *stream = fopen(path, "re");
    CLEANUP(text_deinit) struct text line = {0};
    size_t number = 0;
    struct reading reading = {summary};
    while (stream) {
        TRY(error_context(read_line(stream, &line), "%s, line %zu", path, number + 1));
        if (!line.length)
            break;
        if (++number % LINES_PER_POLL == 0 && interrupted(context))
            return error_interrupted();
        TRY(error_context(add_line(text_string(&line), line.length, &reading), "%s, line %zu", path, number));
    }
    if (!stream || !feof(stream))
        return error_new(errno == EACCES ? ERROR_PERMISSION : ERROR_MISSING_FILE,
                         "cannot read %s: %s. Name a file that 'jittrace start' wrote", path,
                         strerror(errno));
    *gap = NULL;
    if (reading.is_cut)
        *gap =
            error_new(ERROR_BAD_DATA, "%s ends in the middle of line %zu, which is left out", path, number);
    else if (reading.has_gaps)
        *gap = error_new(ERROR_BAD_DATA, "records were taken out of %s: their 'order' has gaps", path);
    else if (!summary->records)
        *gap = error_new(ERROR_BAD_DATA, "%s is empty, so its trace may never have begun", path);
    return NULL;
}
