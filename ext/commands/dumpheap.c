#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "commands/heap_listing.h"

enum {
    OPTION_STAT,
    OPTION_TYPE,
    OPTION_MT,
    OPTION_MIN,
    OPTION_MAX,
    OPTION_GENERATION,
    OPTION_SHORT,
    OPTION_LIVE,
    OPTION_DEAD,
    OPTION_RETAINED,
    OPTION_STRINGS,
    OPTION_DUPLICATES,
    OPTION_THIN_LOCK,
    OPTION_HEAP,
    OPTION_SEGMENT,
    OPTION_BY_COUNT,
    OPTION_NO_PROGRESS,
    OPTION_IGNORE_GC_STATE,
};

static struct error *parse_form(const char *const *options, struct heap_listing *listing)
{
    listing->view.has_retained = options[OPTION_RETAINED];
    if (options[OPTION_THIN_LOCK])
        listing->form = LIST_THIN_LOCKS;
    else if (options[OPTION_DUPLICATES] || options[OPTION_STRINGS])
        listing->form = options[OPTION_DUPLICATES] ? LIST_DUPLICATES : LIST_STRINGS;
    if (listing->view.has_retained + !!options[OPTION_THIN_LOCK] +
            (options[OPTION_DUPLICATES] || options[OPTION_STRINGS]) >
        1)
        return error_new(ERROR_USAGE,
                         "-retained, -strings and -thinlock each have their own table. Give one of them");
    if (options[OPTION_BY_COUNT] && listing->form != LIST_OBJECTS)
        return error_new(ERROR_USAGE, "-bycount sorts types, and this table has none. Leave it out");
    if (options[OPTION_SHORT] && listing->form > LIST_STRINGS)
        return error_new(ERROR_USAGE, "-duplicates and -thinlock have no short form. Use --json");
    return heap_listing_set_length(listing, options[OPTION_STAT], options[OPTION_SHORT]);
}

static struct error *parse(struct invocation *call, struct heap_listing *listing)
{
    const char *const *options = call->option_values;
    struct object_filter *filter = &listing->filter;
    listing->type_part = options[OPTION_TYPE];
    TRY(parse_form(options, listing));
    if (options[OPTION_MT])
        TRY(address_parse(call->session, options[OPTION_MT], &listing->method_table));
    if (options[OPTION_MT] && !listing->method_table)
        return error_new(ERROR_USAGE, "-mt takes an address from the first column of 'dumpheap -stat'");
    if (options[OPTION_MIN])
        TRY(number_parse(options[OPTION_MIN], "a size", &filter->min_size));
    if (options[OPTION_MAX])
        TRY(number_parse(options[OPTION_MAX], "a size", &filter->max_size));
    if (options[OPTION_GENERATION])
        TRY(generation_parse(options[OPTION_GENERATION], &filter->skipped_generations));
    if (options[OPTION_SEGMENT])
        TRY(address_parse(call->session, options[OPTION_SEGMENT], &filter->region));
    if (options[OPTION_HEAP])
        TRY(number_parse(options[OPTION_HEAP], "a heap's number", &filter->heap));
    filter->has_heap = options[OPTION_HEAP];
    listing->view.ranks_by_count = options[OPTION_BY_COUNT];
    call->session->progress.is_off = options[OPTION_NO_PROGRESS];
    for (size_t i = 0; i < call->operands.count; i++)
        TRY(address_parse(call->session, call->operands.items[i], i ? &filter->end : &filter->start));
    if (call->operands.count == 2 && filter->end <= filter->start)
        return error_new(ERROR_USAGE, "the range is empty. Give its start, and then its end");
    // Zero would mean no limit.
    filter->max_size += options[OPTION_MAX] && !filter->max_size;
    return NULL;
}

static struct error *check_place(const struct gc_heap *heap, struct object_filter *filter)
{
    if (filter->has_heap && filter->heap >= heap->mode.heap_count)
        return error_new(ERROR_NOT_FOUND, "the GC's heaps are numbered from 0 to %u",
                         heap->mode.heap_count - 1);
    // SOS takes the region's own address, or any address in it.
    vector_foreach (range, &heap->ranges) {
        if (range->region == filter->region ||
            (filter->region >= range->start && filter->region < range->end)) {
            filter->region = range->region;
            return NULL;
        }
    }
    return filter->region ? error_new(ERROR_NOT_FOUND, "that is no region of the GC. eeheap -gc lists them")
                          : NULL;
}

static struct error *run_dumpheap(struct invocation *call)
{
    CLEANUP(heap_listing_deinit) struct heap_listing listing = {0};
    struct heap_view *view = &listing.view;
    enum liveness liveness;
    struct object_set chosen;
    TRY(liveness_parse(call->option_values[OPTION_LIVE], call->option_values[OPTION_DEAD], &liveness));
    TRY(parse(call, &listing));
    TRY(heap_view_open(call, view));
    TRY(check_place(view->heap, &listing.filter));
    if (view->has_retained)
        TRY(heap_view_add_graph(view));
    TRY(heap_view_choose(view, liveness, &chosen, &listing.filter.only));
    return heap_listing_put(&listing);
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
            [OPTION_LIVE] = {"live", "objects that a root reaches"},
            [OPTION_DEAD] = {"dead", "those that none does, and free space"},
            [OPTION_RETAINED] = {"retained", "also the bytes that each object and type retains"},
            [OPTION_STRINGS] = {"strings", "only strings, counted by their contents"},
            [OPTION_DUPLICATES] = {"duplicates", "strings that have copies, with the bytes that these waste"},
            [OPTION_THIN_LOCK] = {"thinlock", "objects that are locked through their headers"},
            [OPTION_HEAP] = {"heap", "objects of this heap of the server GC", .value_name = "N"},
            [OPTION_SEGMENT] = {"segment", "objects of this region or segment", .value_name = "ADDR"},
            [OPTION_BY_COUNT] = {"bycount", "sort the types by their counts"},
            [OPTION_NO_PROGRESS] = {"noprogress", "show no progress"},
            [OPTION_IGNORE_GC_STATE] = {"ignoreGCState", "as in SOS; the heap is always walked"},
        },
    .examples = {"dumpheap -stat", "dumpheap -type Shop.Order -short", "dumpheap -min 85000",
                 "dumpheap -stat -retained", "dumpheap -duplicates -live"},
    .run = run_dumpheap,
};
