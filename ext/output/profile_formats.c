#include "output/profile_formats.h"

#include "base/cleanup.h"
#include "output/escape.h"
#include "output/profile_writers.h"

#include <inttypes.h>

enum { THOUSAND = 1000, MILLION = 1000000 };

void profile_append_label(struct text *text, const struct profile_function *function,
                          void (*escape)(struct text *text, const char *string))
{
    escape(text, *function->name ? function->name : "[unnamed]");
    if (!function->tier)
        return;
    text_append(text, " [");
    escape(text, function->tier);
    text_append_char(text, ']');
}

const char *profile_event_name(const struct profile *profile)
{
    return profile->event ? profile->event : "events";
}

// With a point in any locale.
static void append_thousandths(struct text *text, uint64_t thousandths, const char *unit)
{
    text_printf(text, "%" PRIu64 ".%03" PRIu64 " %s", thousandths / THOUSAND, thousandths % THOUSAND, unit);
}

void profile_append_summary(struct text *text, const struct profile *profile)
{
    text_printf(text, "process %" PRIu64 ": %" PRIu64 " samples of %s in ", profile->pid, profile->samples,
                profile_event_name(profile));
    append_thousandths(text, profile->duration_ns / MILLION, "s, one per ");
    if (profile->is_time)
        append_thousandths(text, profile->period / THOUSAND, "ms");
    else
        text_printf(text, "%" PRIu64 " events", profile->period);
    text_printf(text, ", %" PRIu64 " dropped", profile->dropped);
}

// Its readers know no comments, so it has the stacks alone.
static struct error *write_folded(const struct profile *profile, struct text *bytes)
{
    CLEANUP(call_order_deinit) struct call_order calls = {0};
    TRY(call_order_init(&calls, profile));
    CLEANUP(free_pointer) size_t *length_at_depth = calloc(calls.levels + 1, sizeof *length_at_depth);
    if (!length_at_depth)
        return error_no_memory();
    CLEANUP(text_deinit) struct text stack = {0};
    vector_foreach (call, &calls) {
        stack.length = length_at_depth[call->depth];
        if (call->depth)
            text_append_char(&stack, ';');
        profile_append_label(&stack, &profile->functions.items[call->function], escape_for_folded);
        TRY(text_error(&stack));
        length_at_depth[call->depth + 1] = stack.length;
        if (!call->self)
            continue;
        text_append_bytes(bytes, stack.data, stack.length);
        text_printf(bytes, " %" PRIu64 "\n", call->self);
    }
    return text_error(bytes);
}

static void append_speedscope_frames(const struct profile *profile, struct text *bytes)
{
    vector_foreach (function, &profile->functions) {
        text_append(bytes, function == profile->functions.items ? "\n{\"name\":\"" : ",\n{\"name\":\"");
        profile_append_label(bytes, function, escape_for_json);
        if (function->module) {
            text_append(bytes, "\",\"file\":\"");
            escape_for_json(bytes, function->module);
        }
        text_append(bytes, "\"}");
    }
}

static struct error *append_speedscope_events(const struct profile *profile, uint64_t weight,
                                              struct text *bytes)
{
    CLEANUP(call_order_deinit) struct call_order calls = {0};
    TRY(call_order_init(&calls, profile));
    CLEANUP(vector_deinit) VECTOR(const struct ordered_call *) open = {0};
    for (size_t i = 0;; i++) {
        while (open.count > (i < calls.count ? calls.items[i].depth : 0)) {
            const struct ordered_call *ended = open.items[--open.count];
            text_printf(bytes, ",\n{\"type\":\"C\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}",
                        ended->function, (ended->start + ended->total) * weight);
        }
        if (i == calls.count)
            return NULL;
        text_printf(bytes, "%s\n{\"type\":\"O\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}", i ? "," : "",
                    calls.items[i].function, calls.items[i].start * weight);
        TRY(vector_push(&open, &calls.items[i]));
    }
}

// The "evented" form grows with the tree, where the "sampled" one would repeat every caller of each stack.
static struct error *write_speedscope(const struct profile *profile, struct text *bytes)
{
    CLEANUP(text_deinit) struct text summary = {0};
    profile_append_summary(&summary, profile);
    uint64_t weight = MAX(profile->period, 1);
    text_append(bytes, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                       "\"exporter\":\"clrlens@" CLRLENS_VERSION "\",\"name\":\"");
    escape_for_json(bytes, text_string(&summary));
    text_append(bytes, "\",\n\"shared\":{\"frames\":[");
    append_speedscope_frames(profile, bytes);
    text_append(bytes, "]},\n\"profiles\":[{\"type\":\"evented\",\"name\":\"");
    escape_for_json(bytes, text_string(&summary));
    text_printf(bytes, "\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"events\":[",
                profile->is_time ? "nanoseconds" : "none", profile->samples * weight);
    TRY(append_speedscope_events(profile, weight, bytes));
    text_append(bytes, "]}]}\n");
    TRY(text_error(&summary));
    return text_error(bytes);
}

struct error *profile_format_for(const char *path, const struct profile_format **format)
{
    static const struct profile_format formats[] = {
        {"folded", ".folded", write_folded},
        {"pprof", ".pb.gz", profile_write_pprof},
        {"speedscope", ".speedscope.json", write_speedscope},
        {"svg", ".svg", profile_write_flame_graph},
    };
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t ending = strlen(formats[i].extension);
        if (length >= ending && strcmp(path + length - ending, formats[i].extension) == 0) {
            *format = &formats[i];
            return NULL;
        }
    }
    return error_new(ERROR_USAGE,
                     "cannot tell a format from the name '%s'; end it with .folded, .pb.gz, "
                     ".speedscope.json or .svg",
                     path);
}
