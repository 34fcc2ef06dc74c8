#include "base/large_array.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "commands/root_output.h"
#include "contracts/finalizer_queue.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { OPTION_DETAIL, OPTION_ALL_READY, OPTION_SHORT, OPTION_STAT, OPTION_MT, OPTION_LIVE, OPTION_DEAD };

struct listing {
    struct heap_view view;
    const char *const *options;
    uint64_t method_table;
    finalizer_segment_list segments;
    struct object_set chosen;
    const struct object_set *only;
    uint32_t *origins; // with -allready: of the objects that live by other roots than this queue
    type_total_list totals;
    uint64_t suppressed; // of those in the totals
};

static void listing_deinit(struct listing *listing)
{
    heap_view_deinit(&listing->view);
    vector_deinit(&listing->segments);
    large_array_destroy(&listing->origins);
    vector_deinit(&listing->totals);
}

static void put_part(struct writer *out, const char *key, const char *title, uint64_t start, uint64_t end)
{
    uint64_t count = (end - start) / OBJECT_WORD;
    out_begin_object(out, key);
    out_number(out, "count", NULL, count);
    out_address(out, "start", NULL, start);
    out_address(out, "end", NULL, end);
    out_end(out);
    out_line(out, "%s %" PRIu64 " objects (%" PRIx64 "->%" PRIx64 ")", title, count, start, end);
}

// Each heap's segments come together and adjoin: the generations from the oldest, and then the ready ones.
static void put_heaps(const struct listing *listing)
{
    static const char *const titles[] = {"generation 0 has", "generation 1 has", "generation 2 has"};
    struct writer *out = listing->view.out;
    out_begin_array(out, "heaps");
    vector_foreach (segment, &listing->segments) {
        if (!segment->is_critical || segment + 1 == listing->segments.items + listing->segments.count)
            continue;
        out_begin_object(out, NULL);
        out_number(out, "heap", NULL, segment->heap);
        out_line(out, "Heap %u", segment->heap);
        for (const struct finalizer_segment *part = segment - 1; part >= segment - COUNT_OF(titles); part--)
            put_part(out, generation_name(part->generation), titles[part->generation], part->start,
                     part->end);
        put_part(out, "ready", "Ready for finalization", segment->start, segment[1].end);
        out_line(out, "------------------------------");
        out_end(out);
    }
    out_end(out);
}

static bool is_wanted(const struct listing *listing, const struct finalizer_segment *segment,
                      const struct heap_object *object)
{
    if (listing->options[OPTION_MT] && (!object->type || object->type->method_table != listing->method_table))
        return false;
    if (listing->only && !object_set_has(listing->only, object->address))
        return false;
    return segment->is_ready || !listing->origins ||
           !listing->origins[object_index_node(&listing->view.graph->index, object->address)];
}

static void put_object(const struct listing *listing, const struct finalizer_segment *segment,
                       const struct held_object *held, bool is_suppressed)
{
    struct writer *out = listing->view.out;
    if (listing->options[OPTION_SHORT] && !out->json) {
        out_line(out, "%016" PRIx64, held->object.address);
        return;
    }
    out_begin_row(out);
    out_address(out, "address", NULL, held->object.address);
    out_address_or_null(out, "mt", NULL, held->object.type ? held->object.type->method_table : 0);
    held_object_put_size(out, held);
    out_string(out, "state", NULL, is_suppressed ? "suppressed" : segment->is_ready ? "ready" : "registered");
    out_number(out, "heap", NULL, segment->heap);
    out_string(out, "queue", NULL,
               segment->is_critical ? "critical"
               : segment->is_ready  ? "ready"
                                    : generation_name(segment->generation));
    out_string(out, "type", NULL, held->type_name);
    out_end(out);
}

static struct error *visit_segment(struct listing *listing, const struct finalizer_segment *segment)
{
    struct heap_view *view = &listing->view;
    READER(in, view->runtime);
    for (uint64_t entry = segment->start; entry < segment->end; entry += OBJECT_WORD) {
        uint64_t reference = read_pointer(&in, entry);
        TRY(reader_finish(&in));
        struct held_object held;
        bool is_suppressed = false;
        TRY(held_object_read(view, entry, reference, &held));
        if (!is_wanted(listing, segment, &held.object))
            continue;
        if (held.object.type)
            TRY(out_tolerate(view->out, finalizer_is_suppressed(view->runtime, reference, &is_suppressed)));
        listing->suppressed += is_suppressed;
        TRY(held_object_count(&held, &listing->totals));
        if (!listing->options[OPTION_STAT])
            put_object(listing, segment, &held, is_suppressed);
        TRY(out_stream(view->out));
    }
    return NULL;
}

static struct error *put_objects(struct listing *listing)
{
#define BRIEF_COLUMNS                                                                                        \
    {"address", "Address", ADDRESS_WIDTH}, {"mt", "MT", ADDRESS_WIDTH},                                      \
    {                                                                                                        \
        "size", "Size", 12                                                                                   \
    }
    static const struct column brief[] = {BRIEF_COLUMNS, {"state", "State", 0}, {0}};
    static const struct column detailed[] = {BRIEF_COLUMNS,       {"state", "State", -10},
                                             {"heap", "Heap", 4}, {"queue", "Queue", -8},
                                             {"type", "Type", 0}, {0}};
    struct writer *out = listing->view.out;
    bool lists = !listing->options[OPTION_STAT];
    if (listing->options[OPTION_SHORT])
        out_begin_array(out, "objects");
    else if (lists)
        out_begin_table(out, "objects", listing->options[OPTION_DETAIL] ? detailed : brief);
    vector_foreach (segment, &listing->segments)
        TRY(out_tolerate(out, error_context(visit_segment(listing, segment), "some objects are left out")));
    if (lists)
        out_end(out);
    return NULL;
}

static struct error *run_finalizequeue(struct invocation *call)
{
    const char *const *options = call->option_values;
    struct writer *out = call->out;
    CLEANUP(listing_deinit) struct listing listing = {.options = options};
    if (options[OPTION_SHORT] && (options[OPTION_STAT] || options[OPTION_DETAIL]))
        return error_new(ERROR_USAGE, "-short shows nothing but addresses. Leave out -stat and -detail");
    enum liveness liveness;
    TRY(liveness_parse(options[OPTION_LIVE], options[OPTION_DEAD], &liveness));
    if (options[OPTION_MT])
        TRY(address_parse(call->session, options[OPTION_MT], &listing.method_table));
    TRY(heap_view_open(call, &listing.view));
    struct method_table table;
    if (options[OPTION_MT])
        TRY(error_context(method_table_read(listing.view.runtime, listing.method_table, &table),
                          "-mt takes an address from the first column of 'finalizequeue -stat'"));
    struct error *damage = finalizer_queue_list(listing.view.runtime, &listing.segments);
    TRY(listing.segments.count ? out_tolerate(out, damage) : damage);
    TRY(heap_view_choose(&listing.view, liveness, &listing.chosen, &listing.only));
    if (options[OPTION_ALL_READY]) {
        TRY(heap_view_add_graph(&listing.view));
        TRY(origins_create(listing.view.graph, ALL_ROOTS & ~(1U << ROOT_FINALIZER), &listing.origins));
    }
    if (listing.view.graph)
        TRY(heap_view_put_skipped(&listing.view));
    if (options[OPTION_SHORT])
        return put_objects(&listing);

    put_heaps(&listing);
    out_line(out,
             options[OPTION_ALL_READY]
                 ? "Statistics for all objects that are ready for finalization:"
                 : "Statistics for all finalizable objects (including all objects ready for finalization):");
    TRY(put_objects(&listing));
    out_blank_line(out);
    TRY(heap_view_put_totals(&listing.view, &listing.totals));
    out_number(out, "suppressed", NULL, listing.suppressed);
    if (listing.suppressed)
        out_line(out, "The finalizers of %" PRIu64 " of them are suppressed, and will not run",
                 listing.suppressed);
    return NULL;
}

const struct command finalizequeue_command = {
    .name = "finalizequeue",
    .spelling = "FinalizeQueue",
    .alias = "fq",
    .summary = "List the objects that have a finalizer to run",
    .description = "An object is registered until a GC finds it dead, and then ready until its\n"
                   "finalizer runs. Many ready ones mean that the finalizer thread is blocked or\n"
                   "slow. One that GC.SuppressFinalize was called on stays listed, as suppressed.",
    .options =
        {
            [OPTION_DETAIL] = {"detail", "each object's heap, queue and type too"},
            [OPTION_ALL_READY] = {"allready", "only the objects that a GC has found dead, or would"},
            [OPTION_SHORT] = {"short", "only the objects' addresses"},
            [OPTION_STAT] = {"stat", "only the counts", .alias = "summary"},
            [OPTION_MT] = {"mt", "this type alone", .value_name = "ADDR"},
            [OPTION_LIVE] = {"live", "those that a root reaches, as this queue does the ready ones"},
            [OPTION_DEAD] = {"dead", "those that none does"},
        },
    .examples = {"finalizequeue -stat", "finalizequeue -allready -detail"},
    .run = run_finalizequeue,
};
