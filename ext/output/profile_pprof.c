// Protobuf merges messages that follow each other, so the profile is packed and compressed in small parts.
#include "base/cleanup.h"
#include "output/escape.h"
#include "output/profile_writers.h"

#include "pprof.pb-c.h"

#include <inttypes.h>
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8, CHUNK_SIZE = 64 * 1024 };

struct pprof_writer {
    const struct profile *profile;
    struct text *bytes;
    z_stream stream;
    struct text packed; // not yet compressed
    struct text string; // the next one of the table
    int64_t string_count;
    int64_t *name_strings;                          // of each function
    VECTOR(const struct profile_function *) mapped; // the first function of each module
};

static void pprof_writer_deinit(struct pprof_writer *writer)
{
    deflateEnd(&writer->stream);
    text_deinit(&writer->packed);
    text_deinit(&writer->string);
    free(writer->name_strings);
    vector_deinit(&writer->mapped);
}

static void compress_packed(struct pprof_writer *writer, int flush)
{
    z_stream *stream = &writer->stream;
    stream->next_in = (Bytef *)writer->packed.data;
    stream->avail_in = (uInt)writer->packed.length;
    writer->packed.length = 0;
    do {
        stream->next_out = (Bytef *)text_reserve(writer->bytes, CHUNK_SIZE);
        if (!stream->next_out)
            return;
        stream->avail_out = CHUNK_SIZE;
        deflate(stream, flush);
        writer->bytes->length += CHUNK_SIZE - stream->avail_out;
    } while (!stream->avail_out);
}

static void put_part(struct pprof_writer *writer, const Pprof__Profile *part)
{
    char *room = text_reserve(&writer->packed, pprof__profile__get_packed_size(part));
    if (room)
        writer->packed.length += pprof__profile__pack(part, (uint8_t *)room);
    if (writer->packed.length >= CHUNK_SIZE)
        compress_packed(writer, Z_NO_FLUSH);
}

static int64_t put_gathered_string(struct pprof_writer *writer)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_strings = 1;
    part.strings = (char *[]){(char *)text_string(&writer->string)};
    put_part(writer, &part);
    writer->string.length = 0;
    return writer->string_count++;
}

// pprof prints strings as they are, and protobuf wants them in UTF-8.
static int64_t put_string(struct pprof_writer *writer, const char *string)
{
    escape_for_terminal(&writer->string, string);
    return put_gathered_string(writer);
}

static void put_mapping(struct pprof_writer *writer, uint64_t id, const char *file, const char *build_id)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.file_string = put_string(writer, file);
    mapping.build_id_string = build_id ? put_string(writer, build_id) : 0;
    mapping.has_functions = true;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_mappings = 1;
    part.mappings = (Pprof__Mapping *[]){&mapping};
    put_part(writer, &part);
}

// pprof takes the first mapping for the program. It has the functions that are in no module.
enum { PROCESS_MAPPING = 1, FIRST_MODULE_MAPPING };

static struct error *put_header(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    put_string(writer, "");
    Pprof__Measure samples = PPROF__MEASURE__INIT;
    samples.name_string = put_string(writer, "samples");
    samples.unit_string = put_string(writer, "count");
    Pprof__Measure event = PPROF__MEASURE__INIT;
    event.name_string = put_string(writer, profile_event_name(profile));
    event.unit_string = profile->is_time ? put_string(writer, "nanoseconds") : samples.unit_string;
    CLEANUP(text_deinit) struct text words = {0};
    profile_append_summary(&words, profile);

    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_measures = 2;
    part.measures = (Pprof__Measure *[]){&samples, &event};
    part.started_ns = (int64_t)profile->started_ns;
    part.duration_ns = (int64_t)profile->duration_ns;
    part.period_measure = &event;
    part.period = (int64_t)profile->period;
    part.n_comment_strings = 1;
    part.comment_strings = (int64_t[]){put_string(writer, text_string(&words))};
    put_part(writer, &part);

    words.length = 0;
    text_printf(&words, "process %" PRIu64, profile->pid);
    put_mapping(writer, PROCESS_MAPPING, text_string(&words), NULL);
    return text_error(&words);
}

static struct error *find_mapping(struct pprof_writer *writer, const struct profile_function *function,
                                  uint64_t *id)
{
    *id = PROCESS_MAPPING;
    if (!function->module)
        return NULL;
    *id = FIRST_MODULE_MAPPING;
    vector_foreach (known, &writer->mapped) {
        if (strings_are_equal((*known)->module, function->module) &&
            strings_are_equal((*known)->build_id, function->build_id))
            return NULL;
        ++*id;
    }
    put_mapping(writer, *id, function->module, function->build_id);
    return vector_push(&writer->mapped, function);
}

// A function has one location, with the same id. Given a system name, pprof would shorten its name as C++.
static struct error *put_function(struct pprof_writer *writer, size_t index)
{
    const struct profile_function *source = &writer->profile->functions.items[index];
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    function.id = line.function_id = location.id = index + 1;
    profile_append_label(&writer->string, source, escape_for_terminal);
    function.name_string = writer->name_strings[index] = put_gathered_string(writer);
    TRY(find_mapping(writer, source, &location.mapping_id));
    location.n_lines = 1;
    location.lines = (Pprof__Line *[]){&line};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_functions = part.n_locations = 1;
    part.functions = (Pprof__Function *[]){&function};
    part.locations = (Pprof__Location *[]){&location};
    put_part(writer, &part);
    return NULL;
}

static struct error *put_samples(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    CLEANUP(call_order_deinit) struct call_order calls = {0};
    TRY(call_order_init(&calls, profile));
    // The stack grows down from the end, since the innermost frame comes first.
    CLEANUP(free_pointer) uint64_t *stack = calloc(calls.levels + 1, sizeof *stack);
    if (!stack)
        return error_no_memory();
    Pprof__Label thread = PPROF__LABEL__INIT;
    thread.key_string = put_string(writer, "thread");
    bool has_thread = false;
    vector_foreach (call, &calls) {
        uint64_t *innermost = &stack[calls.levels - call->depth];
        *innermost = (uint64_t)call->function + 1;
        if (!call->depth) {
            has_thread = profile->functions.items[call->function].kind == FUNCTION_THREAD;
            thread.value_string = writer->name_strings[call->function];
        }
        if (!call->self)
            continue;
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        sample.n_location_ids = has_thread && call->depth ? call->depth : call->depth + 1;
        sample.location_ids = innermost;
        sample.n_values = 2;
        sample.values = (int64_t[]){(int64_t)call->self, (int64_t)(call->self * profile->period)};
        sample.n_labels = has_thread;
        sample.labels = (Pprof__Label *[]){&thread};
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.n_samples = 1;
        part.samples = (Pprof__Sample *[]){&sample};
        put_part(writer, &part);
    }
    return NULL;
}

struct error *profile_write_pprof(const struct profile *profile, struct text *bytes)
{
    CLEANUP(pprof_writer_deinit) struct pprof_writer writer = {.profile = profile, .bytes = bytes};
    writer.name_strings = calloc(profile->functions.count + 1, sizeof *writer.name_strings);
    if (!writer.name_strings || deflateInit2(&writer.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                             GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_no_memory();
    TRY(put_header(&writer));
    for (size_t i = 0; i < profile->functions.count; i++)
        TRY(put_function(&writer, i));
    TRY(put_samples(&writer));
    compress_packed(&writer, Z_FINISH);
    TRY(text_error(&writer.string));
    TRY(text_error(&writer.packed));
    return text_error(bytes);
}
