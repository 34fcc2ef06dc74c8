#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/heap_output.h"

#include <inttypes.h>
#include <strings.h>

enum { OPTION_STAT, OPTION_TYPE, OPTION_MT, OPTION_MIN, OPTION_MAX, OPTION_GENERATION, OPTION_SHORT };

struct listing {
    struct heap_view view;
    struct object_filter filter;
    const char *type_part; // of the name
    uint64_t method_table;
    bool is_short;
    type_total_list totals;
};

static void listing_deinit(struct listing *listing)
{
    heap_view_deinit(&listing->view);
    vector_deinit(&listing->totals);
}

static struct error *accepts_type(const struct listing *listing, const struct object_type *type,
                                  bool *accepts)
{
    const char *name;
    *accepts = !listing->method_table || listing->method_table == type->method_table;
    if (!*accepts || !listing->type_part)
        return NULL;
    TRY(heap_view_type_name(&listing->view, type, &name));
    *accepts = strstr(name, listing->type_part) != NULL;
    return NULL;
}

static void put_object(const struct listing *listing, const struct heap_object *object)
{
    struct writer *out = listing->view.out;
    if (listing->is_short && !out->json) {
        out_line(out, "%016" PRIx64, object->address);
        return;
    }
    out_begin_row(out);
    out_address(out, "address", NULL, object->address);
    out_address(out, "mt", NULL, object->type->method_table);
    out_number(out, "size", NULL, object->size);
    out_end(out);
}

static struct error *list_objects(void *context, unsigned walker, const struct heap_range *range,
                                  const struct heap_object *objects, size_t count)
{
    (void)walker;
    struct listing *listing = context;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        // The census has counted the types that are wanted.
        const type_total_list *totals = &listing->totals;
        if (object->type->index < totals->count && totals->items[object->type->index].count &&
            filter_accepts(&listing->filter, range, object))
            put_object(listing, object);
    }
    return out_stream(listing->view.out);
}

static struct error *put_objects(struct listing *listing)
{
    static const struct column columns[] = {
        {"address", "Address", ADDRESS_WIDTH}, {"mt", "MT", ADDRESS_WIDTH}, {"size", "Size", 12}, {0}};
    struct heap_view *view = &listing->view;
    const struct object_filter *filter = &listing->filter;
    struct heap_visitor visitor = {list_objects, listing, false, filter->start,
                                   filter->end ? filter->end : UINT64_MAX};
    CLEANUP(walk_report_deinit) struct walk_report again = {0};
    if (listing->is_short)
        out_begin_array(view->out, "objects");
    else
        out_begin_table(view->out, "objects", columns);
    TRY(heap_walk(view->runtime, view->heap, &visitor, &again));
    out_end(view->out);
    if (!listing->is_short)
        out_blank_line(view->out);
    return NULL;
}

static struct error *parse_generation(const char *word, unsigned *skipped)
{
    static const char *const aliases[GENERATION_COUNT] = {"0", "1", "2", "loh", "poh", "foh"};
    for (unsigned generation = 0; generation < GENERATION_COUNT; generation++) {
        *skipped = ~(1U << generation);
        if (strcasecmp(word, generation_name(generation)) == 0 || strcasecmp(word, aliases[generation]) == 0)
            return NULL;
    }
    return error_new(ERROR_USAGE, "'%s' is no generation. They are gen0, gen1, gen2, loh, poh and foh", word);
}

static struct error *parse(struct invocation *call, struct listing *listing)
{
    const char *const *options = call->option_values;
    struct object_filter *filter = &listing->filter;
    listing->type_part = options[OPTION_TYPE];
    listing->is_short = options[OPTION_SHORT];
    if (options[OPTION_STAT] && options[OPTION_SHORT])
        return error_new(ERROR_USAGE, "-stat shows no objects, and -short nothing else. Give one of them");
    if (options[OPTION_MT])
        TRY(address_parse(call->session, options[OPTION_MT], &listing->method_table));
    if (options[OPTION_MIN])
        TRY(number_parse(options[OPTION_MIN], "a size", &filter->min_size));
    if (options[OPTION_MAX])
        TRY(number_parse(options[OPTION_MAX], "a size", &filter->max_size));
    if (options[OPTION_GENERATION])
        TRY(parse_generation(options[OPTION_GENERATION], &filter->skipped_generations));
    for (size_t i = 0; i < call->operands.count; i++)
        TRY(address_parse(call->session, call->operands.items[i], i ? &filter->end : &filter->start));
    if (call->operands.count == 2 && filter->end <= filter->start)
        return error_new(ERROR_USAGE, "the range is empty. Give its start, and then its end");
    // Zero would mean no limit.
    filter->max_size += options[OPTION_MAX] && !filter->max_size;
    return NULL;
}

static struct error *run_dumpheap(struct invocation *call)
{
    CLEANUP(listing_deinit) struct listing listing = {0};
    struct heap_view *view = &listing.view;
    TRY(parse(call, &listing));
    TRY(heap_view_open(call, view));
    struct method_table table;
    if (call->option_values[OPTION_MT])
        TRY(error_context(method_table_read(view->runtime, listing.method_table, &table),
                          "-mt takes an address from the first column of 'dumpheap -stat'"));
    TRY(heap_census(view->runtime, view->heap, &listing.filter, &listing.totals, &view->report));
    vector_foreach (total, &listing.totals) {
        bool is_wanted = false;
        if (total->count)
            TRY(accepts_type(&listing, total->type, &is_wanted));
        total->count = is_wanted ? total->count : 0;
    }
    if (!call->option_values[OPTION_STAT])
        TRY(put_objects(&listing));
    if (!listing.is_short)
        TRY(heap_view_put_totals(view, &listing.totals));
    return heap_view_put_skipped(view);
}

const struct command dumpheap_command = {
    .name = "dumpheap",
    .spelling = "DumpHeap",
    .operands = "[START [END]]",
    .max_operands = 2,
    .summary = "List the objects on the GC heap, and count them by type",
    .description = "Objects that are no longer referred to count until the GC has removed them, and\n"
                   "its free space counts as objects of the type Free. START and END bound the\n"
                   "objects' addresses. Sizes are decimal, or hexadecimal with 0x.",
    .options =
        {
            [OPTION_STAT] = {"stat", "only the counts"},
            [OPTION_TYPE] = {"type", "types whose names have this in them", .value_name = "TEXT"},
            [OPTION_MT] = {"mt", "this type alone", .value_name = "ADDR"},
            [OPTION_MIN] = {"min", "objects of at least this size", .value_name = "BYTES"},
            [OPTION_MAX] = {"max", "objects of at most this size", .value_name = "BYTES"},
            [OPTION_GENERATION] = {"gen", "one of gen0, gen1, gen2, loh, poh and foh", .value_name = "NAME"},
            [OPTION_SHORT] = {"short", "only the objects' addresses"},
        },
    .examples = {"dumpheap -stat", "dumpheap -type Shop.Order -short", "dumpheap -min 85000"},
    .run = run_dumpheap,
};
