#include "commands/heap_listing.h"

#include "base/large_array.h"
#include "commands/string_output.h"
#include "commands/thin_lock_output.h"
#include "contracts/reader.h"
#include "heap/object_set.h"
#include "heap/retention.h"

#include <inttypes.h>

struct error *heap_listing_set_length(struct heap_listing *listing, bool is_stat, bool is_short)
{
    listing->is_stat = is_stat;
    listing->is_short = is_short;
    return is_stat && is_short
               ? error_new(ERROR_USAGE, "-stat shows no objects, and -short nothing else. Give one of them")
               : NULL;
}

void heap_listing_deinit(struct heap_listing *listing)
{
    heap_view_deinit(&listing->view);
    vector_deinit(&listing->totals);
}

// Leaves a count only for the types that are wanted.
static struct error *count_objects(struct heap_listing *listing)
{
    struct heap_view *view = &listing->view;
    READER(in, view->runtime);
    bool is_of_strings = listing->form == LIST_STRINGS || listing->form == LIST_DUPLICATES;
    uint64_t string = is_of_strings ? read_variable(&in, Global_StringMethodTable) : 0;
    TRY(reader_finish(&in));
    TRY(heap_census(view->runtime, view->heap, &listing->filter, &listing->totals, &view->report));
    vector_foreach (total, &listing->totals) {
        const char *name = NULL;
        if (total->count && listing->type_part)
            TRY(heap_view_type_name(view, total->type, &name));
        uint64_t own = total->count ? total->type->method_table : 0;
        if ((listing->method_table && own != listing->method_table) || (string && own != string) ||
            (name && !strstr(name, listing->type_part)))
            total->count = 0;
    }
    return NULL;
}

typedef struct error *object_sink(void *context, const struct heap_object *object);

struct selection {
    const struct heap_listing *listing;
    object_sink *sink;
    void *context;
};

static struct error *select_objects(void *context, unsigned walker, const struct heap_range *range,
                                    const struct heap_object *objects, size_t count)
{
    (void)walker;
    const struct selection *selection = context;
    const struct heap_listing *listing = selection->listing;
    const type_total_list *totals = &listing->totals;
    for (const struct heap_object *object = objects; object < objects + count; object++) {
        if (object->type->index < totals->count && totals->items[object->type->index].count &&
            filter_accepts(&listing->filter, range, object))
            TRY(out_tolerate(listing->view.out, selection->sink(selection->context, object)));
    }
    return out_stream(listing->view.out);
}

static struct error *for_each_object(const struct heap_listing *listing, const char *activity,
                                     object_sink *sink, void *context)
{
    const struct object_filter *filter = &listing->filter;
    struct selection selection = {listing, sink, context};
    struct heap_visitor visitor = {
        select_objects, &selection, false, filter->start, filter->end ? filter->end : UINT64_MAX, activity};
    CLEANUP(walk_report_deinit) struct walk_report as_before = {0};
    return heap_walk(listing->view.runtime, listing->view.heap, &visitor, &as_before);
}

static struct error *put_object(void *context, const struct heap_object *object)
{
    const struct heap_listing *listing = context;
    struct writer *out = listing->view.out;
    if (listing->is_short && !out->json) {
        out_line(out, "%016" PRIx64, object->address);
        return NULL;
    }
    out_begin_row(out);
    out_address(out, "address", NULL, object->address);
    out_address(out, "mt", NULL, object->type->method_table);
    out_number(out, "size", NULL, object->size);
    if (listing->view.has_retained) {
        const struct heap_graph *graph = listing->view.graph;
        uint32_t place = graph->retention.tree.places[object_index_node(&graph->index, object->address)];
        out_number(out, "retained", NULL, place ? retained_bytes(&graph->retention, place) : 0);
    }
    out_end(out);
    return NULL;
}

static struct error *put_objects(struct heap_listing *listing)
{
    struct writer *out = listing->view.out;
    const struct column columns[] = {{"address", "Address", ADDRESS_WIDTH},
                                     {"mt", "MT", ADDRESS_WIDTH},
                                     {"size", "Size", 12},
                                     {listing->view.has_retained ? "retained" : NULL, "Retained", 12},
                                     {0}};
    if (listing->is_short)
        out_begin_array(out, "objects");
    else
        out_begin_table(out, "objects", columns);
    TRY(for_each_object(listing, NULL, put_object, listing));
    out_end(out);
    if (!listing->is_short)
        out_blank_line(out);
    return NULL;
}

struct marking {
    const struct object_index *index;
    uint32_t *marks;
};

static struct error *mark_object(void *context, const struct heap_object *object)
{
    const struct marking *marking = context;
    marking->marks[object_index_node(marking->index, object->address)] = 1;
    return NULL;
}

static struct error *add_retained(struct heap_listing *listing)
{
    const struct heap_graph *graph = listing->view.graph;
    LARGE_ARRAY(uint32_t, marks);
    TRY(large_array_create(&marks, graph->index.node_count));
    TRY(for_each_object(listing, "Choosing objects", mark_object, &(struct marking){&graph->index, marks}));
    CLEANUP(vector_deinit) type_total_list live = {0};
    TRY(retention_by_type(graph, 0, &(struct object_set){&graph->index, marks}, &live));
    for (size_t i = 0; i < MIN(live.count, listing->totals.count); i++)
        listing->totals.items[i].retained = live.items[i].retained;
    return NULL;
}

static struct error *put_strings(const struct heap_listing *listing)
{
    CLEANUP(string_report_deinit) struct string_report report = {&listing->view};
    TRY(for_each_object(listing, "Comparing strings", string_report_add, &report));
    return string_report_put(&report, listing->form == LIST_DUPLICATES);
}

static struct error *put_thin_locks(const struct heap_listing *listing)
{
    CLEANUP(thin_lock_table_deinit) struct thin_lock_table table = {&listing->view};
    TRY(thin_lock_table_begin(&table));
    TRY(for_each_object(listing, NULL, thin_lock_table_add, &table));
    out_end(listing->view.out);
    return NULL;
}

struct error *heap_listing_put(struct heap_listing *listing)
{
    struct heap_view *view = &listing->view;
    struct method_table table;
    if (listing->method_table)
        TRY(error_context(method_table_read(view->runtime, listing->method_table, &table),
                          "-mt takes an address from the first column of 'dumpheap -stat'"));
    if (listing->view.has_retained)
        TRY(heap_graph_need_retention(view->graph));
    TRY(count_objects(listing));
    if (listing->form == LIST_THIN_LOCKS) {
        TRY(put_thin_locks(listing));
        return heap_view_put_skipped(view);
    }
    if (!listing->is_stat && listing->form != LIST_DUPLICATES)
        TRY(put_objects(listing));
    if (listing->view.has_retained && !listing->is_short)
        TRY(add_retained(listing));
    if (!listing->is_short)
        TRY(listing->form == LIST_OBJECTS ? heap_view_put_totals(view, &listing->totals)
                                          : put_strings(listing));
    return heap_view_put_skipped(view);
}
