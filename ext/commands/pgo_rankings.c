#include "base/cleanup.h"
#include "commands/pgo_parts.h"

#include <inttypes.h>

// From this likelihood on, the JIT chains one guard to the next.
enum { DOMINANT_PERCENT = 75 };

static struct error *put_row(const struct pgo_report *report, const struct pgo_method *method)
{
    struct writer *out = report->out;
    CLEANUP(method_context_deinit) struct method_context context = {0};
    TRY(pgo_open_context(report, method, false, &context));
    size_t sites = 0;
    struct pgo_site site;
    for (size_t i = 0; i < method->records.count; i++)
        sites += pgo_site_at(method, i, &site);
    out_begin_row(out);
    pgo_put_identity(out, method);
    if (!out->json)
        out_address_or_null(out, "method_desc", NULL, method->method_desc);
    out_unsigned(out, "count", NULL, pgo_method_heat(method));
    pgo_put_calls(out, NULL, context.counts.calls);
    out_number(out, "site_count", NULL, sites);
    if (!out->json) {
        out_string(out, "source", NULL, pgo_source_name(method->source));
        out_string(out, "method", NULL, method->name);
    }
    out_end(out);
    return out_stream(out);
}

struct error *pgo_put_list(const struct pgo_report *report)
{
    static const struct column columns[] = {{"method_desc", "MethodDesc", ADDRESS_WIDTH},
                                            {"count", "Count", 12},
                                            {"calls", "Calls", 12},
                                            {"site_count", "Sites", 5},
                                            {"source", "Source", -7},
                                            {"method", "Method", 0},
                                            {NULL}};
    uint64_t shown[SOURCE_COUNT] = {0};
    out_begin_table(report->out, "methods", columns);
    vector_foreach (method, &report->profile->methods) {
        if (pgo_take_row(report, shown, method->source))
            TRY(put_row(report, method));
    }
    out_end(report->out);
    return NULL;
}

struct ranked_site {
    const struct pgo_method *method;
    struct pgo_site site;
    double misses; // of a guard for the commonest that was recorded
    bool is_estimated;
    uint64_t calls;
    bool is_mostly_unrecorded;
};

typedef VECTOR(struct ranked_site) ranked_site_list;

// What was not recorded can be any number of types, and no guard can test for it.
static double top_percent(const struct site_shares *shares, bool is_recorded)
{
    for (uint32_t i = 0; i < shares->count; i++) {
        if ((shares->items[i].value != HANDLE_UNKNOWN) == is_recorded)
            return shares->items[i].percent;
    }
    return 0;
}

static struct error *rank_sites(const struct pgo_report *report, const struct pgo_method *method,
                                ranked_site_list *ranked)
{
    CLEANUP(method_context_deinit) struct method_context context = {0};
    bool is_open = false;
    uint64_t heat = pgo_method_heat(method);
    for (size_t i = 0; i < method->records.count; i++) {
        struct pgo_site site;
        struct site_shares shares;
        if (!pgo_site_at(method, i, &site) || site.kind == PGO_VALUE)
            continue;
        pgo_site_shares(&site, &shares);
        double guarded = top_percent(&shares, true);
        if (!shares.count || guarded >= DOMINANT_PERCENT)
            continue;
        if (!is_open)
            TRY(pgo_open_context(report, method, false, &context));
        is_open = true;
        struct site_calls calls = method_context_site_calls(&context, &site);
        struct ranked_site entry = {method, site};
        entry.is_estimated = !calls.is_known || (calls.is_minimum && !calls.is_of_block);
        entry.calls = entry.is_estimated ? MAX(calls.count, heat) : calls.count;
        entry.misses = (double)entry.calls * (1 - guarded / 100);
        entry.is_mostly_unrecorded = top_percent(&shares, false) >= DOMINANT_PERCENT;
        TRY(vector_push(ranked, entry));
    }
    return NULL;
}

static int compare_sites(const void *left, const void *right)
{
    const struct ranked_site *a = left;
    const struct ranked_site *b = right;
    if (a->method->source != b->method->source)
        return a->method->source < b->method->source ? -1 : 1;
    if (a->misses != b->misses)
        return a->misses > b->misses ? -1 : 1;
    if (a->method != b->method)
        return a->method < b->method ? -1 : 1;
    return (a->site.table > b->site.table) - (a->site.table < b->site.table);
}

static struct error *put_ranked(const struct pgo_report *report, const struct ranked_site *ranked)
{
    struct writer *out = report->out;
    CLEANUP(method_context_deinit) struct method_context context = {0};
    CLEANUP(text_deinit) struct text source = {0};
    TRY(pgo_open_context(report, ranked->method, true, &context));
    pgo_source_append(ranked->method, &source);
    out_line(out, "%s (%s)", ranked->method->name, text_string(&source));
    out_begin_object(out, NULL);
    pgo_put_identity(out, ranked->method);
    TRY(pgo_put_site(report, &context, ranked->site));
    pgo_put_count(out, "estimated_count", NULL,
                  (struct flow_count){ranked->calls, ranked->is_estimated ? COUNT_DERIVED : COUNT_UNKNOWN});
    if (ranked->is_estimated)
        out_line(out, "    ranked by an estimate: the method's count, %" PRIu64, ranked->calls);
    out_end(out);
    TRY(text_error(&source));
    return out_stream(out);
}

struct error *pgo_put_polymorphic(const struct pgo_report *report)
{
    CLEANUP(vector_deinit) ranked_site_list ranked = {0};
    vector_foreach (method, &report->profile->methods)
        TRY(rank_sites(report, method, &ranked));
    if (ranked.count)
        qsort(ranked.items, ranked.count, sizeof *ranked.items, compare_sites);
    uint64_t shown[SOURCE_COUNT] = {0};
    size_t unrecorded = 0;
    out_begin_array(report->out, "sites");
    vector_foreach (each, &ranked) {
        unrecorded += each->is_mostly_unrecorded;
        if (pgo_take_row(report, shown, each->method->source))
            TRY(put_ranked(report, each));
    }
    out_end(report->out);
    out_number(report->out, "site_count", NULL, ranked.count);
    out_line(report->out, "Sites where no known type or target has %d%%: %zu", DOMINANT_PERCENT,
             ranked.count);
    out_number(report->out, "unrecorded_site_count", NULL, unrecorded);
    if (unrecorded)
        out_line(report->out, "Of those, mostly <not recorded>, which can be one type or many: %zu",
                 unrecorded);
    return NULL;
}
