#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "heap/root_name.h"

#include <inttypes.h>

enum { OPTION_LIMIT, OPTION_LIVE };
enum { DEFAULT_LIMIT = 100 };

static struct error *put_roots(const struct heap_view *view, uint32_t node, uint64_t limit)
{
    const struct root *previous = NULL;
    uint64_t count = 0;
    out_begin_array(view->out, "roots");
    vector_foreach (root, &view->graph->roots.all) {
        if (root->node != node || count++ >= limit)
            continue;
        out_begin_object(view->out, NULL);
        TRY(root_put(view, root));
        TRY(root_put_lines(view, root, previous));
        out_end(view->out);
        previous = root;
    }
    out_end(view->out);
    out_number(view->out, "root_count", NULL, count);
    if (count > limit)
        out_line(view->out, "... and %" PRIu64 " more roots", count - limit);
    if (count)
        out_blank_line(view->out);
    return NULL;
}

static struct error *put_referrer(const struct heap_view *view, uint32_t node, uint64_t referred)
{
    struct writer *out = view->out;
    struct named_object referrer;
    CLEANUP(text_deinit) struct text member = {0};
    TRY(heap_view_object(view, node, &referrer));
    TRY(out_tolerate(out, step_name_append(view->graph, &referrer.object, referred, &member)));
    out_begin_row(out);
    out_address(out, "address", NULL, referrer.object.address);
    out_bool(out, "live", NULL, view->graph->origins[node]);
    out_string(out, "via", NULL, text_string(&member));
    out_string(out, "type", NULL, referrer.type);
    out_end(out);
    TRY(text_error(&member));
    return out_stream(out);
}

static bool refers_to(const struct digraph *graph, uint32_t from, uint32_t to)
{
    for (uint32_t edge = graph->first[from]; edge < graph->first[from + 1]; edge++) {
        if (graph->targets[edge] == to)
            return true;
    }
    return false;
}

static struct error *put_referrers(const struct heap_view *view, uint32_t node, uint64_t limit,
                                   bool only_live)
{
    static const struct column columns[] = {{"address", "Address", ADDRESS_WIDTH},
                                            {"live", "Live", -4},
                                            {"via", "Member", -24},
                                            {"type", "Type", 0},
                                            {0}};
    const struct heap_graph *graph = view->graph;
    uint64_t address = object_index_address(&graph->index, node);
    uint64_t count = 0;
    uint64_t live_count = 0;
    out_address(view->out, "object", NULL, address);
    out_begin_table(view->out, "referrers", columns);
    for (int is_live = 1; is_live >= only_live; is_live--) {
        for (uint32_t from = 1; from < graph->index.node_count; from++) {
            if ((graph->origins[from] != 0) == is_live && refers_to(&graph->forward, from, node) &&
                count++ < limit)
                TRY(put_referrer(view, from, address));
        }
        live_count = is_live ? count : live_count;
    }
    out_end(view->out);
    out_number(view->out, "count", NULL, count);
    out_number(view->out, "live_count", NULL, live_count);
    out_line(view->out, "%" PRIu64 " objects refer to it, and %" PRIu64 " of them are alive.", count,
             live_count);
    if (count > limit)
        out_line(view->out, "The first %" PRIu64 " are shown; -limit shows more.", limit);
    return NULL;
}

static struct error *run_referrers(struct invocation *call)
{
    CLEANUP(heap_view_deinit) struct heap_view view = {0};
    uint64_t limit = DEFAULT_LIMIT;
    uint32_t node;
    if (call->option_values[OPTION_LIMIT])
        TRY(number_parse(call->option_values[OPTION_LIMIT], "a count", &limit));
    TRY(heap_view_open_at(call, call->operands.items[0], &view, &node));
    TRY(heap_graph_need_forward(view.graph));
    TRY(heap_graph_need_origins(view.graph));
    TRY(put_roots(&view, node, limit));
    TRY(put_referrers(&view, node, limit, call->option_values[OPTION_LIVE]));
    return heap_view_put_skipped(&view);
}

const struct command referrers_command = {
    .name = "referrers",
    .spelling = "Referrers",
    .operands = "ADDR",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List the roots and objects that refer to an object",
    .description = "Live objects come first. Each is listed once, with the first of its members that\n"
                   "holds the reference.",
    .options =
        {
            [OPTION_LIMIT] = {"limit", "at most this many (100 by default)", .value_name = "N"},
            [OPTION_LIVE] = {"live", "leave out the dead objects"},
        },
    .examples = {"referrers 7f3a2c012a58"},
    .run = run_referrers,
};
