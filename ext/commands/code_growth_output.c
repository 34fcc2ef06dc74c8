#include "commands/code_growth_output.h"

#include "base/cleanup.h"

#include <inttypes.h>
#include <stdio.h>

enum table_kind { TIERS, MODULES, ALLOCATORS, DYNAMIC_GROUPS, COLLECTIBLE_GROUPS };
enum { MAX_COLUMNS = 7, REST_LABEL_SIZE = 64 };

#define TALLY_COLUMNS                                                                                        \
    {"methods", "Methods", 8},                                                                               \
    {                                                                                                        \
        "bytes", "Bytes", 11                                                                                 \
    }
#define SUPERSEDED_COLUMN                                                                                    \
    {                                                                                                        \
        "superseded_bytes", "Superseded", 11                                                                 \
    }

static const struct table {
    const char *key;
    struct column columns[MAX_COLUMNS];
} tables[] = {
    [TIERS] = {"tiers", {TALLY_COLUMNS, SUPERSEDED_COLUMN, {"tier", "Tier"}}},
    [MODULES] = {"modules",
                 {TALLY_COLUMNS, SUPERSEDED_COLUMN, {"address", "Module", -ADDRESS_WIDTH}, {"name", "Name"}}},
    [ALLOCATORS] = {"allocators",
                    {TALLY_COLUMNS,
                     SUPERSEDED_COLUMN,
                     {"address", "LoaderAllocator", -ADDRESS_WIDTH},
                     {"name", "Name"}}},
    [DYNAMIC_GROUPS] = {"dynamic_groups", {TALLY_COLUMNS, {"name", "Dynamic methods"}}},
    [COLLECTIBLE_GROUPS] = {"collectible_groups",
                            {TALLY_COLUMNS,
                             {"allocators", "Allocators", 11},
                             {"unloading", "Unloading", 9},
                             {"name", "Collectible assemblies"}}},
};

static void put_tally(struct writer *out, const struct code_tally *tally)
{
    out_number(out, "methods", NULL, tally->methods);
    out_number(out, "bytes", NULL, tally->bytes);
    out_number(out, "superseded_methods", NULL, tally->superseded_methods);
    out_number(out, "superseded_bytes", NULL, tally->superseded_bytes);
}

static void put_totals(struct writer *out, const struct code_census *census)
{
    const struct code_tally *total = &census->total;
    struct heap_usage usage = {0};
    uint64_t reserved = 0;
    bool has_usage = true;
    vector_foreach (counted, &census->heaps) {
        reserved += counted->heap.end - counted->heap.start;
        usage.committed += counted->has_usage ? counted->usage.committed : 0;
        usage.used += counted->has_usage ? counted->usage.used : 0;
        has_usage &= counted->has_usage;
    }
    bool has_overhead = has_usage && usage.used >= total->bytes;
    out_begin_object(out, "totals");
    out_number(out, "heaps", NULL, census->heaps.count);
    out_number(out, "reserved", NULL, reserved);
    out_number(out, "committed", NULL, usage.committed);
    out_number(out, "used", NULL, usage.used);
    put_tally(out, total);
    if (has_overhead)
        out_number(out, "overhead", NULL, usage.used - total->bytes);
    else
        out_null(out, "overhead");
    out_end(out);
    out_line(out,
             "Total %zu heap%s, %" PRIu64 " methods; %" PRIu64 " bytes reserved, %" PRIu64
             " committed, %" PRIu64 " used",
             census->heaps.count, plural(census->heaps.count), total->methods, reserved, usage.committed,
             usage.used);
    out_line(out, "Code: %" PRIu64 " bytes, of which %" PRIu64 " are in %" PRIu64 " superseded bodies",
             total->bytes, total->superseded_bytes, total->superseded_methods);
    if (has_overhead)
        out_line(out, "Headers, unwind info, stubs and padding: %" PRIu64 " bytes",
                 usage.used - total->bytes);
}

static struct error *put_allocator(struct writer *out, const struct code_share *share)
{
    const struct load_context *context = &share->context;
    out_address_or_null(out, "address", NULL, share->key);
    if (out->json) {
        out_string(out, "name", NULL, share->name);
        out_bool(out, "collectible", NULL, share->is_collectible);
        out_address_or_null(out, "context", NULL, context->object);
        out_string(out, "context_name", NULL, context->name);
        if (context->object)
            out_bool(out, "unloading", NULL, context->is_unloading);
        else
            out_null(out, "unloading");
        return NULL;
    }
    CLEANUP(text_deinit) struct text name = {0};
    text_append(&name, share->name ? share->name : share->key && !share->is_collectible ? "(global)" : "-");
    if (context->name)
        text_printf(&name, " in \"%s\"", context->name);
    if (context->is_unloading)
        text_append(&name, " (unloading)");
    out_string(out, "name", NULL, text_string(&name));
    return text_error(&name);
}

static struct error *put_share(struct writer *out, enum table_kind kind, const struct code_share *share)
{
    out_begin_row(out);
    put_tally(out, &share->tally);
    switch (kind) {
    case TIERS:
        out_string(out, "tier", NULL, share->name);
        break;
    case MODULES:
        out_address_or_null(out, "address", NULL, share->key);
        out_string(out, "name", NULL, share->name);
        out_address_or_null(out, "allocator", NULL, share->allocator);
        break;
    case ALLOCATORS:
        TRY(put_allocator(out, share));
        break;
    case COLLECTIBLE_GROUPS:
        out_number(out, "allocators", NULL, share->members.count);
        out_number(out, "unloading", NULL, share->unloading);
        out_string(out, "name", NULL, share->name);
        break;
    case DYNAMIC_GROUPS:
        out_string(out, "name", NULL, share->name);
        out_address(out, "example", NULL, share->members.items[0]);
    }
    out_end(out);
    return out_stream(out);
}

// One row is no longer than a row that stands for it.
static size_t rows_shown(const struct writer *out, size_t count, uint64_t limit)
{
    return out->json || count <= limit || count == limit + 1 ? count : (size_t)limit;
}

static void put_rest_label(struct writer *out, const char *key, size_t count)
{
    char label[REST_LABEL_SIZE];
    (void)snprintf(label, sizeof label, "(%zu more; -all shows them)", count);
    out_string(out, key, NULL, label);
}

static struct error *put_shares(struct writer *out, enum table_kind kind, const struct code_shares *shares,
                                uint64_t limit)
{
    if (!shares->all.count && !out->json)
        return NULL;
    size_t shown = rows_shown(out, shares->all.count, limit);
    out_blank_line(out);
    out_begin_table(out, tables[kind].key, tables[kind].columns);
    for (size_t i = 0; i < shown; i++)
        TRY(put_share(out, kind, shares->all.items[i]));
    struct code_share rest = {0};
    for (size_t i = shown; i < shares->all.count; i++) {
        code_tally_add(&rest.tally, &shares->all.items[i]->tally);
        rest.members.count += shares->all.items[i]->members.count;
        rest.unloading += shares->all.items[i]->unloading;
    }
    if (shown < shares->all.count) {
        // The table takes the values that it has columns for.
        out_begin_row(out);
        put_tally(out, &rest.tally);
        out_number(out, "allocators", NULL, rest.members.count);
        out_number(out, "unloading", NULL, rest.unloading);
        out_null(out, "address");
        put_rest_label(out, "name", shares->all.count - shown);
        out_end(out);
    }
    out_end(out);
    return NULL;
}

static void put_usage(struct writer *out, const struct counted_heap *counted)
{
    const struct heap_usage *usage = &counted->usage;
    const struct {
        const char *key;
        uint64_t value;
    } values[] = {
        {"committed", usage->committed},          {"used", usage->used},
        {"free", usage->committed - usage->used}, {"largest_free", usage->largest_free},
        {"free_blocks", usage->free_blocks},
    };
    out_number(out, "methods", NULL, counted->methods);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (counted->has_usage)
            out_number(out, values[i].key, NULL, values[i].value);
        else
            out_null(out, values[i].key);
    }
}

static void add_usage(struct counted_heap *sum, const struct counted_heap *part)
{
    sum->methods += part->methods;
    sum->has_usage &= part->has_usage;
    sum->usage.committed += part->usage.committed;
    sum->usage.used += part->usage.used;
    sum->usage.free_blocks += part->usage.free_blocks;
    sum->usage.largest_free = MAX(sum->usage.largest_free, part->usage.largest_free);
}

static struct error *put_host_heaps(struct writer *out, const struct code_census *census, uint64_t limit)
{
    static const struct column columns[] = {
        {"methods", "Methods", 8},
        {"committed", "Committed", 11},
        {"used", "Used", 11},
        {"free", "Free", 9},
        {"largest_free", "LargestFree", 11},
        {"free_blocks", "FreeBlocks", 10},
        {"address", "Host heap"},
        {0},
    };
    CLEANUP(vector_deinit)
    VECTOR(struct ranked_heap {
        uint64_t order; // most free bytes first, and then as on the runtime's list
        const struct counted_heap *counted;
    }) hosts = {0};
    vector_foreach (counted, &census->heaps) {
        uint32_t free = counted->has_usage ? (uint32_t)(counted->usage.committed - counted->usage.used) : 0;
        if (counted->heap.kind == HEAP_HOST)
            TRY(vector_push(&hosts, (struct ranked_heap){(uint64_t)~free << 32 | hosts.count, counted}));
    }
    if (!hosts.count && !out->json)
        return NULL;
    vector_sort(&hosts);
    size_t shown = rows_shown(out, hosts.count, limit);
    struct counted_heap rest = {.has_usage = true};
    out_blank_line(out);
    out_begin_table(out, "host_heaps", columns);
    vector_foreach (host, &hosts) {
        const struct counted_heap *counted = host->counted;
        if ((size_t)(host - hosts.items) >= shown) {
            add_usage(&rest, counted);
            continue;
        }
        out_begin_row(out);
        put_usage(out, counted);
        out_address(out, "address", NULL, counted->heap.address);
        out_number(out, "reserved", NULL, counted->heap.end - counted->heap.start);
        out_end(out);
    }
    if (shown < hosts.count) {
        out_begin_row(out);
        put_usage(out, &rest);
        put_rest_label(out, "address", hosts.count - shown);
        out_end(out);
    }
    out_end(out);
    return NULL;
}

struct error *code_growth_put(struct writer *out, const struct code_census *census, uint64_t limit)
{
    put_totals(out, census);
    TRY(put_shares(out, TIERS, &census->tiers, UINT64_MAX));
    TRY(put_shares(out, MODULES, &census->modules, limit));
    TRY(put_shares(out, ALLOCATORS, &census->allocators, limit));
    TRY(put_host_heaps(out, census, limit));
    TRY(put_shares(out, DYNAMIC_GROUPS, &census->dynamic_groups, limit));
    return put_shares(out, COLLECTIBLE_GROUPS, &census->collectible_groups, limit);
}
