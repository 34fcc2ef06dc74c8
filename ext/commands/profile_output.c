#include "commands/profile_output.h"

#include "base/cleanup.h"
#include "profile/call_order.h"

#include <inttypes.h>

enum { MAX_MODULE_WIDTH = 32 };

struct tally {
    const struct profile_function *function;
    uint64_t self;
    uint64_t total;
    uint64_t counted_until; // the end of its latest outermost call
};

typedef VECTOR(struct tally) tally_list;

static struct error *tally_functions(const struct profile *profile, tally_list *functions,
                                     tally_list *threads)
{
    CLEANUP(call_order_deinit) struct call_order calls = {0};
    TRY(call_order_init(&calls, profile));
    CLEANUP(free_pointer) struct tally *tallies = calloc(profile->functions.count + 1, sizeof *tallies);
    if (!tallies)
        return error_no_memory();
    vector_foreach (call, &calls) {
        struct tally *tally = &tallies[call->function];
        tally->self += call->self;
        if (call->start < tally->counted_until)
            continue; // recursion
        tally->total += call->total;
        tally->counted_until = call->start + call->total;
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        tallies[i].function = &profile->functions.items[i];
        tally_list *list = tallies[i].function->kind == FUNCTION_THREAD ? threads : functions;
        if (tallies[i].total)
            TRY(vector_push(list, tallies[i]));
    }
    return NULL;
}

static int compare_tallies(const void *left, const void *right, void *context)
{
    const struct tally *one = left;
    const struct tally *other = right;
    bool by_self = *(const enum profile_order *)context == BY_SELF;
    if (one->self != other->self && (by_self || one->total == other->total))
        return one->self > other->self ? -1 : 1;
    if (one->total != other->total)
        return one->total > other->total ? -1 : 1;
    return profile_functions_compare(one->function, other->function);
}

static void sort_tallies(tally_list *tallies, enum profile_order order)
{
    if (tallies->count)
        qsort_r(tallies->items, tallies->count, sizeof *tallies->items, compare_tallies, &order);
}

static void put_percent(struct writer *out, const char *key, uint64_t part, uint64_t whole)
{
    uint64_t hundredths = (uint64_t)((double)part * 10000 / (double)whole + 0.5);
    CLEANUP(text_deinit) struct text value = {0};
    text_printf(&value, "%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
    out_literal(out, key, NULL, &value);
}

static size_t rows_shown(const struct writer *out, size_t count, uint64_t rows)
{
    return out->json ? count : (size_t)MIN(count, rows);
}

static struct error *put_threads(struct writer *out, const tally_list *threads, uint64_t samples,
                                 uint64_t rows)
{
    static const struct column columns[] = {
        {"total", "Total", 8}, {"total_percent", "Total%", 6}, {"name", "Thread"}, {0}};
    size_t shown = rows_shown(out, threads->count, rows);
    out_begin_table(out, "threads", columns);
    for (size_t i = 0; i < shown; i++) {
        out_begin_row(out);
        out_number(out, "total", NULL, threads->items[i].total);
        put_percent(out, "total_percent", threads->items[i].total, samples);
        out_string(out, "name", NULL, threads->items[i].function->name);
        out_end(out);
        TRY(out_stream(out));
    }
    out_end(out);
    if (shown < threads->count)
        out_line(out, "(%zu more)", threads->count - shown);
    return NULL;
}

static size_t widened(size_t width, const char *value)
{
    return value ? MAX(width, MIN(strlen(value), MAX_MODULE_WIDTH)) : width;
}

// In text a long name loses its beginning, which many assemblies share.
static void put_module(struct writer *out, const char *path)
{
    CLEANUP(text_deinit) struct text clipped = {0};
    const char *name = path && !out->json ? path_base_name(path) : path;
    if (name && !out->json && strlen(name) > MAX_MODULE_WIDTH) {
        const char *end = name + strlen(name) - (MAX_MODULE_WIDTH - strlen("..."));
        while ((*end & 0xc0) == 0x80) // within a character of UTF-8
            end++;
        text_printf(&clipped, "...%s", end);
    }
    out_string(out, "module", NULL, clipped.length ? text_string(&clipped) : name);
}

static struct error *put_functions(struct writer *out, const tally_list *functions, uint64_t samples,
                                   uint64_t rows)
{
    size_t shown = rows_shown(out, functions->count, rows);
    size_t tier_width = strlen("Tier");
    size_t module_width = strlen("Module");
    for (size_t i = 0; i < shown; i++) {
        tier_width = widened(tier_width, functions->items[i].function->tier);
        const char *module = functions->items[i].function->module;
        module_width = widened(module_width, module ? path_base_name(module) : NULL);
    }
    const struct column columns[] = {
        {"self", "Self", 8},
        {"self_percent", "Self%", 6},
        {"total", "Total", 8},
        {"total_percent", "Total%", 6},
        {"kind", "Kind", -7},
        {"tier", "Tier", -(int)tier_width},
        {"module", "Module", -(int)module_width},
        {"name", "Function"},
        {0},
    };
    struct error *error = NULL;
    out_begin_table(out, "functions", columns);
    for (size_t i = 0; i < shown && !error; i++) {
        const struct tally *tally = &functions->items[i];
        out_begin_row(out);
        out_number(out, "self", NULL, tally->self);
        put_percent(out, "self_percent", tally->self, samples);
        out_number(out, "total", NULL, tally->total);
        put_percent(out, "total_percent", tally->total, samples);
        out_string(out, "kind", NULL, function_kind_name(tally->function->kind));
        out_string(out, "tier", NULL, tally->function->tier);
        put_module(out, tally->function->module);
        out_string(out, "name", NULL, tally->function->name);
        out_end(out);
        error = out_stream(out);
    }
    out_end(out);
    if (shown < functions->count)
        out_line(out, "(%zu more)", functions->count - shown);
    return error;
}

struct error *profile_put_top(struct writer *out, const struct profile *profile, enum profile_order order,
                              uint64_t rows)
{
    if (!profile->samples && !out->json)
        return NULL;
    CLEANUP(vector_deinit) tally_list functions = {0};
    CLEANUP(vector_deinit) tally_list threads = {0};
    TRY(tally_functions(profile, &functions, &threads));
    sort_tallies(&threads, BY_TOTAL);
    sort_tallies(&functions, order);
    out_blank_line(out);
    TRY(put_threads(out, &threads, profile->samples, rows));
    out_blank_line(out);
    return put_functions(out, &functions, profile->samples, rows);
}
