#include "base/cleanup.h"
#include "commands/pgo_parts.h"

#include <inttypes.h>
#include <stdio.h>

enum { FIELD_SIZE = 24 };

// A block, or an edge if it has a target.
struct row {
    uint32_t start;
    uint32_t target;
    struct code_range source; // what its line is that of
    struct flow_count count;
};

static void put_offset(struct writer *out, const char *key, uint32_t offset, char shown[FIELD_SIZE])
{
    bool is_added = pgo_is_added_block(offset);
    pgo_put_count(out, key, NULL, (struct flow_count){offset, is_added ? COUNT_UNKNOWN : COUNT_MEASURED});
    snprintf(shown, FIELD_SIZE, is_added ? "-" : "IL_%04x", offset);
}

static struct error *put_row(struct writer *out, const struct method_context *context, bool is_edge,
                             struct row row)
{
    CLEANUP(text_deinit) struct text place = {0};
    char start[FIELD_SIZE];
    char target[FIELD_SIZE] = "";
    char count[FIELD_SIZE] = "-";
    out_begin_object(out, NULL);
    put_offset(out, is_edge ? "from" : "il_offset", row.start, start);
    if (is_edge)
        put_offset(out, "to", row.target, target);
    pgo_put_count(out, "count", NULL, row.count);
    out_bool(out, "measured", NULL, row.count.state == COUNT_MEASURED);
    out_bool(out, "doubtful", NULL, row.count.is_doubtful);
    TRY(pgo_put_line(out, context, row.source.start, row.source.end, &place));
    out_end(out);
    if (count_is_known(row.count))
        snprintf(count, sizeof count, "%s%" PRIu64, row.count.state == COUNT_DERIVED ? "~" : "",
                 row.count.value);
    const char *doubt = row.count.is_doubtful && count_is_known(row.count) ? "?" : "";
    // The lines stay in one column, whether or not there is a mark.
    out_line(out, "  %-7s %2s %-7s %12s%-*s%s", start, is_edge ? "->" : "", target, count,
             context->counts.has_doubts && place.length, doubt, text_string(&place));
    return NULL;
}

static struct code_range block_range(const struct flow_block *block)
{
    return (struct code_range){(uint32_t)block->start, block->end};
}

static struct error *put_blocks(struct writer *out, const struct method_context *context)
{
    const struct flow_block *blocks = context->flow.blocks.items;
    out_line(out, "Blocks (~ is worked out from other counts):");
    for (size_t i = 0; i < context->flow.blocks.count; i++)
        TRY(put_row(
            out, context, false,
            (struct row){(uint32_t)blocks[i].start, 0, block_range(&blocks[i]), context->counts.blocks[i]}));
    return NULL;
}

static struct error *put_edges(struct writer *out, const struct method_context *context)
{
    const struct flow_block *blocks = context->flow.blocks.items;
    for (size_t i = 0; i < context->flow.edges.count; i++) {
        const struct flow_edge *edge = &context->flow.edges.items[i];
        struct code_range target = block_range(&blocks[edge->to]);
        if (!i)
            out_line(out, "Edges:");
        TRY(put_row(out, context, true,
                    (struct row){(uint32_t)blocks[edge->from].start, target.start, target,
                                 context->counts.edges[i]}));
    }
    return NULL;
}

// Without the IL, only the counters themselves can be shown.
static struct error *put_counters(struct writer *out, const struct method_context *context,
                                  const struct pgo_method *method, enum pgo_role role)
{
    if (!pgo_has_counts(&method->records))
        return NULL;
    bool is_first = true;
    vector_foreach (record, &method->records) {
        if (!pgo_is_counter(record) || pgo_role(record) != role)
            continue;
        if (is_first)
            out_line(out, "Counted %s:", role == ROLE_EDGE ? "edges" : "blocks");
        is_first = false;
        TRY(put_row(out, context, role == ROLE_EDGE,
                    (struct row){record->il_offset,
                                 record->other,
                                 {NO_IL_OFFSET, NO_IL_OFFSET},
                                 {record->values[0], COUNT_MEASURED}}));
    }
    return NULL;
}

static struct error *put_sites(const struct pgo_report *report, const struct method_context *context,
                               const struct pgo_method *method)
{
    CLEANUP(vector_deinit) address_list order = {0};
    struct pgo_site site;
    for (size_t i = 0; i < method->records.count; i++) {
        if (pgo_site_at(method, i, &site))
            TRY(vector_push(&order, (uint64_t)site.il_offset << 32 | i));
    }
    vector_sort(&order);
    if (order.count)
        out_line(report->out, "Sites:");
    out_begin_array(report->out, "sites");
    vector_foreach (each, &order) {
        pgo_site_at(method, (uint32_t)*each, &site);
        out_begin_object(report->out, NULL);
        TRY(pgo_put_site(report, context, site));
        out_end(report->out);
    }
    out_end(report->out);
    return NULL;
}

static struct error *put_method(const struct pgo_report *report, const struct pgo_method *method)
{
    struct writer *out = report->out;
    CLEANUP(method_context_deinit) struct method_context context = {0};
    CLEANUP(text_deinit) struct text source = {0};
    TRY(pgo_open_context(report, method, true, &context));
    pgo_source_append(method, &source);
    out_begin_object(out, NULL);
    pgo_put_identity(out, method);
    out_string(out, NULL, "Method Name", method->name);
    if (method->source == SOURCE_FILE)
        out_string(out, NULL, "Signature", method->file_signature);
    if (method->method_desc)
        out_address(out, NULL, "MethodDesc", method->method_desc);
    out_string(out, NULL, "Profile", text_string(&source));
    out_unsigned(out, "count", "Count", pgo_method_heat(method));
    pgo_put_calls(out, "Calls", context.counts.calls);
    out_bool(out, "derived", NULL, context.counts.fits);
    out_bool(out, "stale", NULL, context.is_stale);
    if (context.is_stale)
        out_line(out, "This profile was taken of other IL than the method has now.");
    out_begin_array(out, "blocks");
    TRY(context.counts.fits ? put_blocks(out, &context) : put_counters(out, &context, method, ROLE_BLOCK));
    out_end(out);
    out_begin_array(out, "edges");
    TRY(context.counts.fits ? put_edges(out, &context) : put_counters(out, &context, method, ROLE_EDGE));
    out_end(out);
    TRY(put_sites(report, &context, method));
    if (context.counts.has_doubts)
        TRY(out_notice(out, "some runs left a block by an exception, went on in OSR code or have yet to end. "
                            "Counts marked ? (doubtful) may be off by that many, and some are withheld"));
    out_end(out);
    out_blank_line(out);
    return text_error(&source);
}

struct error *pgo_put_details(const struct pgo_report *report)
{
    uint64_t shown[SOURCE_COUNT] = {0};
    out_begin_array(report->out, "methods");
    vector_foreach (method, &report->profile->methods) {
        if (pgo_take_row(report, shown, method->source))
            TRY(put_method(report, method));
        TRY(out_stream(report->out));
    }
    out_end(report->out);
    return NULL;
}
