#include "commands/string_output.h"

#include "contracts/reader.h"

#include <inttypes.h>

enum { SHOWN_LENGTH = 96 };

struct error *string_report_add(void *context, const struct heap_object *string)
{
    struct string_report *report = context;
    return string_census_add(report->view->runtime, &report->census, string);
}

static struct error *put_total(const struct heap_view *view, const struct string_total *total,
                               struct text *value)
{
    struct writer *out = view->out;
    READER(in, view->runtime);
    uint64_t length = read_field(&in, total->address, String_m_StringLength);
    value->length = 0;
    read_counted_utf16(&in, field_address(&in, total->address, String_m_FirstChar), MIN(length, SHOWN_LENGTH),
                       value);
    text_append(value, length > SHOWN_LENGTH && !out->json ? "..." : "");
    TRY(reader_finish(&in));
    out_begin_row(out);
    out_number(out, "count", NULL, total->count);
    out_number(out, "bytes", NULL, (uint64_t)total->size * total->count);
    out_number(out, "wasted", NULL, string_total_wasted(total));
    out_address(out, "address", NULL, total->address);
    out_number(out, "length", NULL, length);
    out_string(out, "value", NULL, text_string(value));
    out_end(out);
    TRY(text_error(value));
    return out_stream(out);
}

struct error *string_report_put(struct string_report *report, bool only_duplicates)
{
    static const struct column as_in_sos[] = {
        {"count", "Count", 10}, {"bytes", "TotalSize", 12}, {"value", "String", 0}, {0}};
    static const struct column with_waste[] = {
        {"count", "Count", 10},   {"bytes", "TotalSize", 12},
        {"wasted", "Wasted", 12}, {"address", "Address", ADDRESS_WIDTH},
        {"value", "String", 0},   {0},
    };
    struct writer *out = report->view->out;
    CLEANUP(text_deinit) struct text value = {0};
    uint64_t count = 0;
    uint64_t bytes = 0;
    uint64_t wasted = 0;
    string_census_rank(&report->census, only_duplicates);
    out_line(out, "Statistics:");
    out_begin_table(out, "strings", only_duplicates ? with_waste : as_in_sos);
    for (size_t i = 0; i < report->census.count; i++) {
        const struct string_total *total = &report->census.totals[i];
        TRY(put_total(report->view, total, &value));
        count += total->count;
        bytes += (uint64_t)total->size * total->count;
        wasted += string_total_wasted(total);
    }
    out_end(out);
    out_number(out, "count", NULL, count);
    out_number(out, "bytes", NULL, bytes);
    out_number(out, "wasted", NULL, wasted);
    out_line(out, "Total %" PRIu64 " strings, %" PRIu64 " bytes, of which copies waste %" PRIu64, count,
             bytes, wasted);
    return NULL;
}

void string_report_deinit(struct string_report *report)
{
    string_census_deinit(&report->census);
}
