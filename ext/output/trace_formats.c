#include "output/trace_formats.h"

#include "base/cleanup.h"
#include "output/escape.h"

#include <inttypes.h>
#include <strings.h>

#define MICROSECONDS UINT64_C(1000000)

static const char *word_for(bool value)
{
    return value ? "true" : "false";
}

// `before` ends with the key and its colon.
static void json_string(struct text *text, const char *before, const char *value)
{
    text_append(text, before);
    text_append(text, value ? "\"" : "null");
    if (!value)
        return;
    escape_for_json(text, value);
    text_append_char(text, '"');
}

static void json_type(struct text *text, const struct traced_type *type);

static void json_arguments(struct text *text, const struct traced_types *types)
{
    text_append(text, ",\"generic_arguments\":[");
    for (size_t i = 0; i < types->count; i++) {
        text_append(text, i ? "," : "");
        json_type(text, &types->items[i]);
    }
    text_append_char(text, ']');
}

static void json_type(struct text *text, const struct traced_type *type)
{
    json_string(text, "{\"name\":", type->name);
    json_string(text, ",\"namespace\":", type->name_space);
    json_string(text, ",\"module\":", type->module);
    text_append(text, ",\"enclosing\":[");
    for (size_t i = 0; i < type->enclosing_count; i++)
        json_string(text, i ? "," : "", type->enclosing[i]);
    text_append_char(text, ']');
    json_arguments(text, &type->arguments);
    if (type->element) {
        text_append(text, ",\"element\":");
        json_type(text, type->element);
    }
    text_append_char(text, '}');
}

static void append_json(struct text *text, const struct trace_record *record)
{
    text_printf(text,
                "{\"format\":%d,\"order\":%" PRIu64 ",\"time\":%" PRIu64 ".%06" PRIu64 ",\"os_id\":%" PRIu64
                ",\"duration_ns\":%" PRIu64 ",\"elapsed_ns\":%" PRIu64
                ",\"background\":%s,\"il_size\":%" PRIu64 ",\"native_size\":%" PRIu64
                ",\"start\":\"0x%" PRIx64 "\"",
                TRACE_FORMAT_VERSION, record->order, record->microseconds / MICROSECONDS,
                record->microseconds % MICROSECONDS, record->os_id, record->duration_ns, record->elapsed_ns,
                word_for(record->is_background), record->il_size, record->native_size, record->start);
    text_printf(text, ",\"filtered\":%" PRIu64, record->filtered);
    json_string(text, ",\"tier\":", record->tier);
    json_string(text, ",\"method\":", record->method);
    json_string(text, ",\"function\":{\"name\":", record->name);
    text_append(text, ",\"type\":");
    json_type(text, &record->type);
    json_arguments(text, &record->arguments);
    text_append(text, "},\"stack\":[");
    vector_foreach (site, &record->stack) {
        json_string(text, site == record->stack.items ? "{\"method\":" : ",{\"method\":", site->method);
        json_string(text, ",\"module\":", site->module);
        json_string(text, ",\"file\":", site->file);
        if (site->file)
            text_printf(text, ",\"line\":%u}", site->line);
        else
            text_append(text, ",\"line\":null}");
    }
    text_append(text, "],\"stack_is_cut\":");
    text_append(text, word_for(record->is_cut));
    json_string(text, ",\"problem\":", record->problem ? record->problem->message : NULL);
    text_append(text, "}\n");
}

static void xml_attribute(struct text *text, const char *name, const char *value)
{
    if (!value)
        return;
    text_printf(text, " %s=\"", name);
    escape_for_xml(text, value);
    text_append_char(text, '"');
}

static void xml_element(struct text *text, const char *name, const char *value)
{
    if (!value)
        return;
    text_printf(text, "<%s>", name);
    escape_for_xml(text, value);
    text_printf(text, "</%s>", name);
}

static void xml_type(struct text *text, const char *element, const struct traced_type *type);

static void xml_arguments(struct text *text, const struct traced_types *types)
{
    text_append(text, "<genericArguments>");
    for (size_t i = 0; i < types->count; i++)
        xml_type(text, "type", &types->items[i]);
    text_append(text, "</genericArguments>");
}

static void xml_type(struct text *text, const char *element, const struct traced_type *type)
{
    text_printf(text, "<%s>", element);
    xml_element(text, "name", type->name);
    xml_element(text, "namespace", type->name_space);
    xml_element(text, "module", type->module);
    for (size_t i = 0; i < type->enclosing_count; i++)
        xml_element(text, "enclosing", type->enclosing[i]);
    xml_arguments(text, &type->arguments);
    if (type->element)
        xml_type(text, "element", type->element);
    text_printf(text, "</%s>", element);
}

static void append_xml(struct text *text, const struct trace_record *record)
{
    text_printf(text,
                "<item order=\"%" PRIu64 "\" time=\"%" PRIu64 ".%06" PRIu64 "\" osId=\"%" PRIu64
                "\" durationNs=\"%" PRIu64 "\" elapsedNs=\"%" PRIu64 "\" background=\"%s\" ilSize=\"%" PRIu64
                "\" nativeSize=\"%" PRIu64 "\" start=\"0x%" PRIx64 "\"",
                record->order, record->microseconds / MICROSECONDS, record->microseconds % MICROSECONDS,
                record->os_id, record->duration_ns, record->elapsed_ns, word_for(record->is_background),
                record->il_size, record->native_size, record->start);
    text_printf(text, " filtered=\"%" PRIu64 "\"", record->filtered);
    xml_attribute(text, "tier", record->tier);
    xml_attribute(text, "method", record->method);
    xml_attribute(text, "problem", record->problem ? record->problem->message : NULL);
    text_append(text, ">\n  <function>");
    xml_element(text, "name", record->name);
    xml_type(text, "type", &record->type);
    xml_arguments(text, &record->arguments);
    text_printf(text, "</function>\n  <stacktrace cut=\"%s\">\n", word_for(record->is_cut));
    vector_foreach (site, &record->stack) {
        text_append(text, "    <frame");
        xml_attribute(text, "module", site->module);
        xml_attribute(text, "file", site->file);
        if (site->file)
            text_printf(text, " line=\"%u\"", site->line);
        text_append_char(text, '>');
        escape_for_xml(text, site->method);
        text_append(text, "</frame>\n");
    }
    text_append(text, "  </stacktrace>\n</item>\n");
}

static void append_folded(struct text *text, const struct trace_record *record)
{
    text_append(text, record->is_background ? "[background];" : record->is_cut ? "[cut];" : "");
    for (size_t i = record->stack.count; i--;) {
        escape_for_folded(text, record->stack.items[i].method);
        text_append_char(text, ';');
    }
    escape_for_folded(text, record->method);
    text_printf(text, " %" PRIu64 "\n", MAX((record->duration_ns + 500) / 1000, 1));
}

const struct trace_format *trace_format_for(const char *path)
{
    static const struct trace_format json_lines = {"jsonl", "", "", append_json};
    static const struct trace_format others[] = {
        {"xml", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<jittrace format=\"1\">\n", "</jittrace>\n",
         append_xml},
        {"folded", "", "", append_folded},
    };
    const char *dot = strrchr(path_base_name(path), '.');
    for (size_t i = 0; dot && i < COUNT_OF(others); i++) {
        if (strcasecmp(dot + 1, others[i].name) == 0)
            return &others[i];
    }
    return &json_lines;
}
