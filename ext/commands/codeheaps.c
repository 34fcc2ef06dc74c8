#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/code_growth_output.h"
#include "commands/code_holder_output.h"
#include "commands/method_output.h"

#include <inttypes.h>

enum { OPTION_METHODS, OPTION_STAT, OPTION_HOLDERS, OPTION_GROUP, OPTION_LIMIT, OPTION_ALL };
enum { DEFAULT_ROWS = 5 };

static const char *const manager_names[MANAGER_KIND_COUNT] = {
    [MANAGER_JIT] = "jit", [MANAGER_INTERPRETER] = "interpreter"};
static const char *const kind_names[] = {
    [HEAP_LOADER] = "loader", [HEAP_HOST] = "host", [HEAP_UNKNOWN] = "unknown"};

struct listed_heap {
    enum manager_kind manager;
    struct code_heap heap;
    address_list methods;
    struct heap_usage usage;
    bool has_usage;
};

struct listing {
    struct runtime *runtime;
    struct writer *out;
    struct jit_manager managers[MANAGER_KIND_COUNT];
    VECTOR(struct listed_heap) heaps;
    struct heap_usage total; // of the heaps whose usage is known
    uint64_t total_reserved;
    uint64_t total_methods;
    struct code_census census; // for -stat
    bool has_census;
};

static void listing_deinit(struct listing *listing)
{
    vector_foreach (listed, &listing->heaps)
        vector_deinit(&listed->methods);
    vector_deinit(&listing->heaps);
    code_census_deinit(&listing->census);
}

// `wanted` is a heap's address or any address in it; NULL for every heap.
static struct error *add_heaps(struct listing *listing, enum manager_kind manager, const uint64_t *wanted)
{
    TRY(jit_manager_read(listing->runtime, manager, &listing->managers[manager]));
    CLEANUP(vector_deinit) address_list nodes = {0};
    TRY(out_tolerate(listing->out, code_heap_nodes(listing->runtime, &listing->managers[manager], &nodes)));
    vector_foreach (node, &nodes) {
        struct listed_heap listed = {.manager = manager};
        struct error *error = code_heap_read(listing->runtime, *node, &listed.heap);
        const struct code_heap *heap = &listed.heap;
        if (error)
            TRY(out_tolerate(listing->out, error_context(error, "a code heap is left out")));
        else if (!wanted || *wanted == heap->address || (*wanted >= heap->start && *wanted < heap->end))
            TRY(vector_push(&listing->heaps, listed));
    }
    return NULL;
}

static void put_managers(const struct listing *listing)
{
    struct writer *out = listing->out;
    out_begin_array(out, "managers");
    for (size_t kind = 0; kind < MANAGER_KIND_COUNT; kind++) {
        const struct jit_manager *manager = &listing->managers[kind];
        if (!manager->address)
            continue;
        out_begin_object(out, NULL);
        out_string(out, "kind", NULL, manager_names[kind]);
        out_address(out, "address", kind == MANAGER_JIT ? "JIT Manager" : "Interpreter Manager",
                    manager->address);
        out_number(out, "code_type", "Code Type", manager->code_type);
        out_address(out, "heap_list", "Heap List", manager->heap_list);
        out_end(out);
        out_blank_line(out);
    }
    out_end(out);
}

static struct error *find_methods(const struct listing *listing, struct listed_heap *listed)
{
    struct error *error = code_heap_methods(listing->runtime, &listed->heap, &listed->methods);
    return out_tolerate(
        listing->out,
        error_context(error, "methods of the code heap at 0x%" PRIx64 " are left out", listed->heap.address));
}

static struct error *measure_heaps(struct listing *listing)
{
    vector_foreach (listed, &listing->heaps) {
        struct error *error = code_heap_usage(listing->runtime, &listed->heap, &listed->usage);
        listed->has_usage = !error;
        TRY(out_tolerate(listing->out, error));
        TRY(find_methods(listing, listed));
        listing->total_reserved += listed->heap.end - listed->heap.start;
        listing->total.committed += listed->has_usage ? listed->usage.committed : 0;
        listing->total.used += listed->has_usage ? listed->usage.used : 0;
        listing->total_methods += listed->methods.count;
    }
    return NULL;
}

static void put_sizes(struct writer *out, const struct listed_heap *listed)
{
    out_number(out, "reserved", NULL, listed->heap.end - listed->heap.start);
    if (listed->has_usage) {
        out_number(out, "committed", NULL, listed->usage.committed);
        out_number(out, "used", NULL, listed->usage.used);
    } else {
        out_null(out, "committed");
        out_null(out, "used");
    }
    out_number(out, "methods", NULL, listed->methods.count);
}

static struct error *put_heap(struct listing *listing, struct listed_heap *listed)
{
    struct writer *out = listing->out;
    const struct code_heap *heap = &listed->heap;
    out_begin_row(out);
    out_string(out, "kind", NULL, kind_names[heap->kind]);
    out_address(out, "address", NULL, heap->address);
    out_address(out, "start", NULL, heap->start);
    out_address(out, "end", NULL, heap->end);
    put_sizes(out, listed);
    out_bool(out, "collectible", NULL, heap->section.collectible);
    out_string(out, "manager", NULL, manager_names[listed->manager]);
    out_address(out, "node", NULL, heap->node);
    if (heap->kind == HEAP_LOADER)
        out_address(out, "loader_heap", NULL, heap->loader_heap);
    if (heap->kind == HEAP_HOST) {
        out_address(out, "base", NULL, heap->base_address);
        out_address(out, "current", NULL, heap->current_address);
    }
    out_end(out);
    const char *note = listed->manager == MANAGER_INTERPRETER ? " (interpreter)" : "";
    if (heap->kind == HEAP_LOADER)
        out_line(out, "        LoaderCodeHeap: loader heap %016" PRIx64 "%s", heap->loader_heap, note);
    if (heap->kind == HEAP_HOST)
        out_line(out, "        HostCodeHeap: base %016" PRIx64 ", current %016" PRIx64 "%s",
                 heap->base_address, heap->current_address, note);
    return out_stream(out);
}

static struct error *put_heaps(struct listing *listing)
{
    static const struct column columns[] = {
        {"kind", "Kind", -7},
        {"address", "Address", -ADDRESS_WIDTH},
        {"start", "Start", -ADDRESS_WIDTH},
        {"end", "End", -ADDRESS_WIDTH},
        {"reserved", "Reserved", 9},
        {"committed", "Committed", 9},
        {"used", "Used", 9},
        {"methods", "Methods", 7},
        {"collectible", "Collectible", 0},
        {0},
    };
    struct writer *out = listing->out;
    out_begin_table(out, "heaps", columns);
    vector_foreach (listed, &listing->heaps)
        TRY(put_heap(listing, listed));
    out_end(out);
    return NULL;
}

static void put_totals(const struct listing *listing)
{
    struct writer *out = listing->out;
    out_begin_object(out, "totals");
    out_number(out, "heaps", NULL, listing->heaps.count);
    out_number(out, "reserved", NULL, listing->total_reserved);
    out_number(out, "committed", NULL, listing->total.committed);
    out_number(out, "used", NULL, listing->total.used);
    out_number(out, "methods", NULL, listing->total_methods);
    out_end(out);
    out_line(out,
             "Total %zu heap%s, %" PRIu64 " methods; %" PRIu64 " bytes reserved, %" PRIu64
             " committed, %" PRIu64 " used",
             listing->heaps.count, plural(listing->heaps.count), listing->total_methods,
             listing->total_reserved, listing->total.committed, listing->total.used);
}

static struct error *put_superseded(const struct method_view *view, uint64_t start)
{
    bool is_superseded = false;
    struct error *error = NULL;
    if (view->is_readable)
        error = code_body_is_superseded(view->runtime, &view->method, start, &is_superseded);
    if (error || !view->is_readable)
        out_null(view->out, "superseded");
    else
        out_bool(view->out, "superseded", NULL, is_superseded);
    return out_tolerate(view->out, error);
}

static struct error *put_body(const struct listing *listing, const struct code_heap *heap, uint64_t start)
{
    struct writer *out = listing->out;
    struct code_block body;
    struct error *error = code_block_at(listing->runtime, &heap->section, start, &body);
    if (error)
        return out_tolerate(out, error_context(error, "the method at 0x%" PRIx64 " is left out", start));
    struct method_view view;
    const char *tier;
    TRY(method_view_open(listing->runtime, out, body.method_desc, &view));
    TRY(method_view_tier(&view, &body, &tier));
    out_begin_row(out);
    out_address(out, "start", NULL, start);
    out_number(out, "size", NULL, body.size);
    out_string(out, "kind", NULL, method_view_kind(&view, &body));
    out_string(out, "tier", NULL, tier);
    if (listing->has_census)
        TRY(put_superseded(&view, start));
    out_string(out, "method", NULL, view.name);
    TRY(method_view_put_async_role(&view));
    out_address(out, "method_desc", NULL, body.method_desc);
    out_address(out, "heap", NULL, heap->address);
    out_end(out);
    return out_stream(out);
}

static struct error *put_bodies(const struct listing *listing)
{
    static const struct column columns[] = {
        {"start", "Start", -ADDRESS_WIDTH},
        {"size", "Size", 7},
        {"kind", "Kind", -7},
        {"tier", "Tier", -18},
        {"method", "Method", 0},
        {0},
    };
    static const struct column census_columns[] = {
        {"start", "Start", -ADDRESS_WIDTH},
        {"size", "Size", 7},
        {"kind", "Kind", -7},
        {"tier", "Tier", -18},
        {"superseded", "Superseded", -10},
        {"method", "Method", 0},
        {0},
    };
    out_blank_line(listing->out);
    out_begin_table(listing->out, "bodies", listing->has_census ? census_columns : columns);
    vector_foreach (listed, &listing->heaps) {
        vector_foreach (start, &listed->methods)
            TRY(put_body(listing, &listed->heap, *start));
    }
    out_end(listing->out);
    return NULL;
}

static struct error *put_statistics(struct listing *listing, const char *const *options, uint64_t limit)
{
    struct code_census *census = &listing->census;
    census->runtime = listing->runtime;
    vector_foreach (listed, &listing->heaps) {
        TRY(find_methods(listing, listed));
        TRY(out_tolerate(listing->out, code_census_add(census, &listed->heap, &listed->methods)));
    }
    TRY(out_tolerate(listing->out, code_census_finish(census)));
    TRY(code_growth_put(listing->out, census, limit));
    if (options[OPTION_HOLDERS] || options[OPTION_GROUP])
        return code_holders_put(listing->out, census, options[OPTION_GROUP], limit);
    code_holders_put_skipped(listing->out, census);
    return NULL;
}

static struct error *run_codeheaps(struct invocation *call)
{
    const char *const *options = call->option_values;
    bool has_census = options[OPTION_STAT] || options[OPTION_HOLDERS] || options[OPTION_GROUP];
    if (!has_census && (options[OPTION_LIMIT] || options[OPTION_ALL]))
        return error_new(ERROR_USAGE, "-limit and -all are for the tables of -stat. Add -stat");
    uint64_t limit = options[OPTION_ALL] ? UINT64_MAX : DEFAULT_ROWS;
    if (options[OPTION_LIMIT])
        TRY(number_parse(options[OPTION_LIMIT], "a count", &limit));
    uint64_t wanted = 0;
    bool one_heap = call->operands.count;
    if (one_heap)
        TRY(address_parse(call->session, call->operands.items[0], &wanted));
    CLEANUP(listing_deinit) struct listing listing = {.out = call->out, .has_census = has_census};
    TRY(invocation_runtime(call, &listing.runtime));
    TRY(add_heaps(&listing, MANAGER_JIT, one_heap ? &wanted : NULL));
    TRY(out_tolerate(call->out, add_heaps(&listing, MANAGER_INTERPRETER, one_heap ? &wanted : NULL)));
    if (one_heap && !listing.heaps.count)
        return error_new(ERROR_NOT_FOUND, "no code heap is at or holds 0x%" PRIx64 ". 'codeheaps' lists them",
                         wanted);
    if (has_census) {
        TRY(put_statistics(&listing, options, limit));
    } else {
        TRY(measure_heaps(&listing));
        if (!call->verdict || call->out->json) {
            put_managers(&listing);
            TRY(put_heaps(&listing));
        }
        put_totals(&listing);
    }
    return options[OPTION_METHODS] ? put_bodies(&listing) : NULL;
}

const struct command codeheaps_command = {
    .name = "codeheaps",
    .spelling = "CodeHeaps",
    .operands = "[HEAP]",
    .max_operands = 1,
    .summary = "List the heaps that hold JIT-compiled code",
    .description = "Shows the JIT manager and each heap on its list, newest first, with its range,\n"
                   "its reserved, committed and used bytes, and its number of methods. Loader heaps\n"
                   "hold ordinary methods, host heaps dynamic ones. HEAP picks one heap, by its\n"
                   "address or by any address in its range.\n"
                   "For heaps that grow, -stat says what the code is, and -holders what keeps it.",
    .options =
        {
            [OPTION_METHODS] = {"methods", "also list every body, with its size, tier and name"},
            [OPTION_STAT] = {"stat", "totals by tier, module, loader allocator and name"},
            [OPTION_HOLDERS] = {"holders", "-stat, and what holds the largest groups; walks the GC heap"},
            [OPTION_GROUP] = {"group", "-holders for the group of this name, or with it in its name",
                              .value_name = "NAME"},
            [OPTION_LIMIT] = {"limit", "at most this many rows of a table, and paths (5)", .value_name = "N"},
            [OPTION_ALL] = {"all", "all rows and paths"},
        },
    .examples = {"codeheaps", "codeheaps -methods", "codeheaps -methods $pc", "codeheaps -stat",
                 "codeheaps -holders", "codeheaps -group Regex"},
    .run = run_codeheaps,
};
