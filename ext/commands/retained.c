#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "commands/verdict.h"
#include "heap/retention.h"
#include "heap/root_name.h"

#include <inttypes.h>

enum { OPTION_LIMIT, OPTION_DEPTH };

// Below the top, an object is shown if it retains this share of the whole.
enum { DEFAULT_LIMIT = 10, DEFAULT_DEPTH = 4, MAX_DEPTH = 64, SHARES = 50, CHILDREN_SHOWN = 3 };

struct report {
    struct heap_view view;
    const struct retention *retention;
    uint32_t top;
    uint64_t limit;
    uint64_t depth;
};

static void report_deinit(struct report *report)
{
    heap_view_deinit(&report->view);
}

// At the top of the whole tree that is the root, and below it a member of the dominator.
static struct error *put_hold(const struct report *report, uint32_t place, uint64_t address,
                              struct text *hold)
{
    const struct heap_view *view = &report->view;
    const struct heap_graph *graph = view->graph;
    const struct dominator_tree *tree = &report->retention->tree;
    uint32_t parent = tree->parents[place];
    if (!parent) {
        const struct root *root = root_of_origins(graph, graph->origins, tree->nodes[place]);
        bool is_direct = root->node == tree->nodes[place];
        out_null(view->out, "dominator");
        out_null(view->out, "via");
        out_bool(view->out, "direct", NULL, is_direct);
        bool is_shared = report->retention->holds[place] > 1;
        out_bool(view->out, "shared", NULL, is_shared);
        TRY(root_put(view, root));
        text_append(hold, is_shared ? "several roots, among them " : "");
        return out_tolerate(view->out, root_label_append(view->runtime, root, hold));
    }
    struct heap_object dominator;
    TRY(object_index_read(view->runtime, &graph->index, tree->nodes[parent], &dominator));
    TRY(out_tolerate(view->out, step_name_append(graph, &dominator, address, hold)));
    out_address(view->out, "dominator", NULL, dominator.address);
    out_string(view->out, "via", NULL, hold->length ? text_string(hold) : NULL);
    out_bool(view->out, "direct", NULL, hold->length);
    out_bool(view->out, "shared", NULL, false);
    out_null(view->out, "root");
    text_append(hold, hold->length ? "" : "by several paths");
    return NULL;
}

static struct error *put_holder(const struct report *report, uint32_t place, unsigned depth)
{
    struct writer *out = report->view.out;
    const struct retention *retention = report->retention;
    struct named_object holder;
    CLEANUP(text_deinit) struct text hold = {0};
    TRY(heap_view_object(&report->view, retention->tree.nodes[place], &holder));
    out_begin_object(out, NULL);
    out_number(out, "depth", NULL, depth);
    out_address(out, "address", NULL, holder.object.address);
    out_string(out, "type", NULL, holder.type);
    out_number(out, "size", NULL, holder.object.size);
    out_number(out, "retained", NULL, retained_bytes(retention, place));
    out_number(out, "count", NULL, retention->tree.spans[place]);
    TRY(put_hold(report, place, holder.object.address, &hold));
    out_end(out);
    out_line(out, "%12" PRIu64 " %10u %016" PRIx64 " %*s%s (%s)", retained_bytes(retention, place),
             retention->tree.spans[place], holder.object.address, 2 * (int)depth, "", holder.type,
             text_string(&hold));
    TRY(text_error(&hold));
    return out_stream(out);
}

static struct error *put_children(const struct report *report, uint32_t place, unsigned depth)
{
    bool is_top = place == report->top;
    uint64_t least = is_top ? 0 : retained_bytes(report->retention, report->top) / SHARES;
    CLEANUP(vector_deinit) node_list children = {0};
    if (depth <= report->depth && retained_bytes(report->retention, place) > least)
        TRY(retention_largest_children(report->retention, place, is_top ? report->limit : CHILDREN_SHOWN,
                                       &children));
    vector_foreach (child, &children) {
        if (retained_bytes(report->retention, *child) < least)
            break;
        TRY(put_holder(report, *child, depth));
        TRY(put_children(report, *child, depth + 1));
    }
    return NULL;
}

static struct error *put_types(const struct report *report)
{
    const struct heap_view *view = &report->view;
    CLEANUP(vector_deinit) type_total_list totals = {0};
    TRY(retention_by_type(view->graph, report->top, NULL, &totals));
    totals_rank(&totals, false);
    out_line(view->out, "By type:");
    heap_view_begin_totals(view);
    for (size_t i = 0; i < MIN(totals.count, report->limit); i++)
        TRY(heap_view_put_total(view, &totals.items[totals.count - 1 - i]));
    out_end(view->out);
    return NULL;
}

static struct error *put_report(const struct report *report)
{
    struct writer *out = report->view.out;
    out_heading(out, "%12s %10s %16s %s", "Retained", "Objects", "Address", "Type (held by)");
    out_begin_array(out, "holders");
    if (report->top)
        TRY(put_holder(report, report->top, 0));
    TRY(put_children(report, report->top, report->top != 0));
    out_end(out);
    out_blank_line(out);
    TRY(put_types(report));
    uint64_t count = report->retention->tree.spans[report->top] - !report->top;
    uint64_t bytes = retained_bytes(report->retention, report->top);
    out_number(out, "count", NULL, count);
    out_number(out, "bytes", NULL, bytes);
    out_line(out, "Total %" PRIu64 " %s objects, %" PRIu64 " bytes", count, report->top ? "retained" : "live",
             bytes);
    return NULL;
}

static struct error *suggest_largest(const struct report *report, struct verdict *verdict)
{
    CLEANUP(vector_deinit) node_list largest = {0};
    TRY(retention_largest_children(report->retention, report->top, 1, &largest));
    vector_foreach (place, &largest) {
        struct named_object holder;
        TRY(heap_view_object(&report->view, report->retention->tree.nodes[*place], &holder));
        text_printf(&verdict->next, "retained %" PRIx64 "\n", holder.object.address);
    }
    return NULL;
}

static struct error *run_retained(struct invocation *call)
{
    CLEANUP(report_deinit)
    struct report report = {.view.has_retained = true, .limit = DEFAULT_LIMIT, .depth = DEFAULT_DEPTH};
    struct heap_view *view = &report.view;
    if (call->option_values[OPTION_LIMIT])
        TRY(number_parse(call->option_values[OPTION_LIMIT], "a count", &report.limit));
    if (call->option_values[OPTION_DEPTH])
        TRY(number_parse(call->option_values[OPTION_DEPTH], "a depth", &report.depth));
    if (report.depth > MAX_DEPTH)
        return error_new(ERROR_USAGE, "-depth is at most %d. To go deeper, give an object's address",
                         MAX_DEPTH);
    uint32_t node = 0;
    if (call->operands.count) {
        TRY(heap_view_open_at(call, call->operands.items[0], view, &node));
    } else {
        TRY(heap_view_open(call, view));
        TRY(heap_view_add_graph(view));
    }
    TRY(heap_graph_need_retention(view->graph));
    TRY(heap_graph_need_origins(view->graph));
    report.retention = &view->graph->retention;
    report.top = report.retention->tree.places[node];
    TRY(heap_view_put_skipped(view));
    if (node && !report.top)
        return error_new(ERROR_NOT_FOUND,
                         "no root reaches the object, so it retains nothing. objsize shows what it "
                         "refers to");
    TRY(put_report(&report));
    return call->verdict ? suggest_largest(&report, call->verdict) : NULL;
}

const struct command retained_command = {
    .name = "retained",
    .spelling = "Retained",
    .operands = "[ADDR]",
    .max_operands = 1,
    .summary = "Show which objects and types hold the most memory",
    .description = "An object retains all that would be collected with it. The tree shows the largest\n"
                   "holders of the heap, or of what one object retains, and below each what makes up\n"
                   "most of it. A type's figure counts no byte twice.",
    .options =
        {
            [OPTION_LIMIT] = {"limit", "this many holders and types (10 by default)", .value_name = "N"},
            [OPTION_DEPTH] = {"depth", "this many levels below each (4 by default)", .value_name = "N"},
        },
    .examples = {"retained", "retained 7f3a2c012a58 -depth 1"},
    .run = run_retained,
};
