#include "base/cleanup.h"
#include "base/large_array.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "commands/heap_listing.h"
#include "heap/object_set.h"

#include <inttypes.h>

enum { OPTION_STAT, OPTION_STRINGS, OPTION_SHORT, OPTION_MT };

static struct error *run_objsize(struct invocation *call)
{
    const char *const *options = call->option_values;
    CLEANUP(heap_listing_deinit)
    struct heap_listing listing = {.form = options[OPTION_STRINGS] ? LIST_STRINGS : LIST_OBJECTS};
    struct heap_view *view = &listing.view;
    struct named_object top;
    uint32_t node;
    LARGE_ARRAY(uint32_t, reached);
    TRY(heap_listing_set_length(&listing, options[OPTION_STAT], options[OPTION_SHORT]));
    if (options[OPTION_MT])
        TRY(address_parse(call->session, options[OPTION_MT], &listing.method_table));
    TRY(heap_view_open_at(call, call->operands.items[0], view, &node));
    TRY(heap_view_object(view, node, &top));
    TRY(origins_create_from(view->graph, node, &reached));
    view->reached = reached;
    listing.filter.only = &(struct object_set){&view->graph->index, reached};
    out_address(call->out, "object", NULL, top.object.address);
    if (!listing.is_short) {
        out_line(call->out, "Objects which %" PRIx64 " (%s) transitively keep alive:", top.object.address,
                 top.type);
        out_blank_line(call->out);
    }
    return heap_listing_put(&listing);
}

const struct command objsize_command = {
    .name = "objsize",
    .spelling = "ObjSize",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List and count all that one object keeps alive",
    .description = "That includes the object, and what others keep alive as well. retained counts\n"
                   "only what would be collected with it.",
    .options =
        {
            [OPTION_STAT] = {"stat", "only the counts", "summary"},
            [OPTION_STRINGS] = {"strings", "only strings, counted by their contents"},
            [OPTION_SHORT] = {"short", "only the objects' addresses"},
            [OPTION_MT] = {"mt", "this type alone", .value_name = "ADDR"},
        },
    .examples = {"objsize -stat 7f3a2c012a58"},
    .run = run_objsize,
};
