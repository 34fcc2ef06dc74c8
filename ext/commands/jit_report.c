#include "commands/jit_report.h"

#include "base/cleanup.h"

#include <inttypes.h>

struct ranked_group {
    uint64_t values[MEASURES];
    uint64_t rank_by;
    const struct trace_group *group;
};

static const struct {
    const char *key;
    const char *title;
    bool has_places;
} tables[GROUPING_COUNT] = {
    [BY_TIER] = {"tiers", "Tier"},
    [BY_MODULE] = {"modules", "Module"},
    [BY_NAMESPACE] = {"namespaces", "Namespace"},
    [BY_CALL_SITE] = {"call_sites", "Call site that needed the method", true},
    [BY_SOURCE_LINE] = {"source_lines", "Source line, with all that it led to", true},
};

static struct ranked_group rank(const struct trace_totals *totals, const struct report_choice *choice)
{
    struct ranked_group ranked = {0};
    for (size_t i = 0; i < MEASURES; i++)
        ranked.values[i] = totals->foreground[i] + (choice->foreground_only ? 0 : totals->background[i]);
    ranked.rank_by = ranked.values[choice->order];
    return ranked;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_group *one = left;
    const struct ranked_group *other = right;
    if (one->rank_by != other->rank_by)
        return one->rank_by < other->rank_by ? 1 : -1;
    int by_name = strcmp(one->group->key.method, other->group->key.method);
    return by_name ? by_name
                   : (one->group->key.line > other->group->key.line) -
                         (one->group->key.line < other->group->key.line);
}

static struct error *put_measures(struct writer *out, const uint64_t values[MEASURES], bool has_labels)
{
    uint64_t microseconds = values[MEASURE_TIME] / 1000;
    CLEANUP(text_deinit) struct text time = {0};
    text_printf(&time, "%" PRIu64 ".%03" PRIu64 "%s", microseconds / 1000, microseconds % 1000,
                has_labels ? " ms" : "");
    out_number(out, "count", has_labels ? "Compilations" : NULL, values[MEASURE_COUNT]);
    if (out->json)
        out_number(out, "duration_ns", NULL, values[MEASURE_TIME]);
    else
        out_string(out, "duration_ns", has_labels ? "Time in the JIT" : NULL, text_string(&time));
    out_number(out, "bytes", has_labels ? "Native Bytes" : NULL, values[MEASURE_BYTES]);
    return text_error(&time);
}

static struct error *put_row(struct writer *out, const struct ranked_group *ranked, bool has_place)
{
    const struct call_site *key = &ranked->group->key;
    CLEANUP(text_deinit) struct text name = {0};
    text_append(&name, key->method);
    if (key->file && !out->json)
        text_printf(&name, " [%s @ %u]", path_base_name(key->file), key->line);
    out_begin_row(out);
    TRY(put_measures(out, ranked->values, false));
    out_string(out, "name", NULL, text_string(&name));
    if (has_place) {
        out_string(out, "module", NULL, key->module);
        out_string(out, "file", NULL, key->file);
        out_number_or_null(out, "line", key->line);
    }
    out_end(out);
    return text_error(&name);
}

static struct error *put_table(struct writer *out, const struct trace_summary *summary,
                               enum trace_grouping grouping, const struct report_choice *choice)
{
    CLEANUP(vector_deinit) VECTOR(struct ranked_group) rows = {0};
    vector_foreach (group, &summary->groups[grouping]) {
        struct ranked_group ranked = rank(&(*group)->totals, choice);
        ranked.group = *group;
        if (ranked.values[MEASURE_COUNT])
            TRY(vector_push(&rows, ranked));
    }
    if (!rows.count && !out->json)
        return NULL;
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, compare_ranks);
    const struct column columns[] = {{"count", "Count", 7},
                                     {"duration_ns", "Time (ms)", 11},
                                     {"bytes", "Bytes", 9},
                                     {"name", tables[grouping].title, 0},
                                     {0}};
    out_blank_line(out);
    out_begin_table(out, tables[grouping].key, columns);
    struct error *error = NULL;
    for (size_t i = 0; i < MIN(rows.count, choice->rows) && !error; i++)
        error = put_row(out, &rows.items[i], tables[grouping].has_places);
    out_end(out);
    if (rows.count > choice->rows)
        out_line(out, "... and %" PRIu64 " more; see -limit", rows.count - choice->rows);
    return error ? error : out_stream(out);
}

struct error *jit_report_put(struct writer *out, const struct trace_summary *summary,
                             const struct report_choice *choice)
{
    TRY(put_measures(out, rank(&summary->totals, choice).values, true));
    out_number(out, "background", choice->foreground_only ? "Left Out, as Background" : "In the Background",
               summary->totals.background[MEASURE_COUNT]);
    out_number(out, "filtered", summary->filtered ? "Filtered Out" : NULL, summary->filtered);
    for (enum trace_grouping grouping = 0; grouping < GROUPING_COUNT; grouping++)
        TRY(put_table(out, summary, grouping, choice));
    return NULL;
}
