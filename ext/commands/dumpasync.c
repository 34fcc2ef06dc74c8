#include "base/cleanup.h"
#include "commands/address.h"
#include "commands/async_summary.h"
#include "commands/heap_output.h"
#include "contracts/feature_checks.h"
#include "hang/task_state.h"

#include <inttypes.h>

enum {
    OPTION_COALESCE,
    OPTION_STATS,
    OPTION_FIELDS,
    OPTION_ADDRESS,
    OPTION_METHOD_TABLE,
    OPTION_TYPE,
    OPTION_TASKS,
    OPTION_COMPLETED,
};

enum { MARK_MATCHES = 0x1, MARK_HAS_METHOD = 0x2 };

// Stacks that end alike each show that end, until this many frames have been shown again.
enum { MAX_FRAMES_SHOWN_AGAIN = 1000000 };

struct listing {
    struct heap_view view;
    struct async_graph graph;
    const char *const *options;
    uint64_t address;
    uint64_t method_table;
    async_node_list chosen;
    async_node_list path; // from the top of the stack that is being shown
    VECTOR(struct step {
        const struct async_link *link;
        size_t depth;
    }) pending;
    size_t stack_number;
    size_t shown_again;
    struct text line;
};

static void listing_deinit(struct listing *listing)
{
    heap_view_deinit(&listing->view);
    async_graph_deinit(&listing->graph);
    vector_deinit(&listing->chosen);
    vector_deinit(&listing->path);
    vector_deinit(&listing->pending);
    text_deinit(&listing->line);
}

static bool matches(const struct listing *listing, const struct async_node *node)
{
    const char *const *options = listing->options;
    const char *part = options[OPTION_TYPE];
    const struct async_site *site = node->site;
    if (options[OPTION_ADDRESS] && node->address != listing->address &&
        (!node->task || node->task != listing->address))
        return false;
    if (options[OPTION_METHOD_TABLE] && site->type->handle != listing->method_table)
        return false;
    return !part || strstr(site->type->name, part) || strstr(site->name, part) ||
           (site->method && strstr(site->method, part));
}

// The nodes to count, or else the tops of the stacks to show.
static struct error *choose(struct listing *listing)
{
    struct async_graph *graph = &listing->graph;
    bool wants_tops = !listing->options[OPTION_STATS];
    vector_foreach (node, &graph->nodes) {
        (*node)->marks = matches(listing, *node) ? MARK_MATCHES : 0;
        if ((*node)->is_async || (listing->options[OPTION_TASKS] && (*node)->is_found))
            (*node)->marks |= MARK_HAS_METHOD;
    }
    if (wants_tops) {
        TRY(async_graph_spread_mark(graph, MARK_MATCHES));
        TRY(async_graph_spread_mark(graph, MARK_HAS_METHOD));
    }
    vector_foreach (node, &graph->nodes) {
        if ((*node)->marks == (MARK_MATCHES | MARK_HAS_METHOD) && ((*node)->is_top || !wants_tops))
            TRY(vector_push(&listing->chosen, *node));
    }
    return NULL;
}

static void append_frame(const struct async_node *node, size_t depth, struct text *line)
{
    async_indent(depth, line);
    text_printf(line, "%016" PRIx64 " %016" PRIx64 " (", node->address, node->site->type->handle);
    size_t start = line->length;
    if (node->site->has_state)
        text_printf(line, "%d", node->site->state);
    else
        task_flags_append(node->flags, line);
    text_append(line, line->length == start && node->task ? " ) " : ") ");
    async_site_append(node->site, line);
}

// Shows the frame, and makes its waiters the next to be shown.
static struct error *put_frame(struct listing *listing, struct async_node *node, size_t depth, size_t indent)
{
    struct writer *out = listing->view.out;
    bool is_cycle = node->depth < depth && listing->path.items[node->depth] == node;
    bool is_repeated = node->visit == listing->stack_number ||
                       (node->visit && ++listing->shown_again > MAX_FRAMES_SHOWN_AGAIN);
    out_begin_object(out, NULL);
    out_number(out, "depth", NULL, depth);
    out_address(out, "address", NULL, node->address);
    async_site_put(out, node->site);
    out_address_or_null(out, "task", NULL, node->task);
    out_string(out, "status", NULL, node->task ? task_status_name(node->flags) : NULL);
    out_bool(out, "repeated", NULL, is_repeated);
    out_bool(out, "cycle", NULL, is_cycle);
    if (!out->json) {
        append_frame(node, depth + indent, &listing->line);
        if (is_repeated)
            text_append(&listing->line, is_cycle ? " (a cycle: it awaits itself)" : " (shown above)");
        out_line(out, "%s", text_string(&listing->line));
    }
    if (listing->options[OPTION_FIELDS] && !is_repeated)
        TRY(async_put_fields(&listing->graph.reader, out, node, depth + indent));
    out_end(out);
    if (is_repeated)
        return NULL;
    node->visit = listing->stack_number;
    node->depth = listing->path.count = depth;
    TRY(vector_push(&listing->path, node));
    return node->waiters ? vector_push(&listing->pending, (struct step){node->waiters, depth + 1}) : NULL;
}

static struct error *put_stack(struct listing *listing, struct async_node *top)
{
    struct writer *out = listing->view.out;
    bool has_awaiter = false;
    out_line(out, "STACK %zu", ++listing->stack_number);
    out_begin_object(out, NULL);
    TRY(async_put_awaiting(&listing->graph.reader, out, top, &has_awaiter));
    out_begin_array(out, "frames");
    TRY(put_frame(listing, top, 0, has_awaiter));
    while (listing->pending.count) {
        struct step *last = &listing->pending.items[listing->pending.count - 1];
        struct step step = *last;
        last->link = step.link->next;
        listing->pending.count -= !last->link;
        TRY(put_frame(listing, step.link->node, step.depth, has_awaiter));
        TRY(out_stream(out));
    }
    out_end(out);
    out_end(out);
    out_blank_line(out);
    return out_stream(out);
}

static struct error *put_stacks(struct listing *listing)
{
    out_begin_array(listing->view.out, "stacks");
    vector_foreach (top, &listing->chosen)
        TRY(put_stack(listing, *top));
    out_end(listing->view.out);
    return text_error(&listing->line);
}

static struct error *tolerate(void *out, struct error *error)
{
    return out_tolerate(out, error);
}

static struct error *parse_options(struct invocation *call, struct listing *listing)
{
    const char *const *options = call->option_values;
    if (!!options[OPTION_STATS] + !!options[OPTION_COALESCE] + !!options[OPTION_FIELDS] > 1)
        return error_new(ERROR_USAGE, "give only one of -stats, -coalesce and -fields");
    if (options[OPTION_ADDRESS])
        TRY(address_parse(call->session, options[OPTION_ADDRESS], &listing->address));
    if (options[OPTION_METHOD_TABLE])
        TRY(address_parse(call->session, options[OPTION_METHOD_TABLE], &listing->method_table));
    return NULL;
}

static struct error *run_dumpasync(struct invocation *call)
{
    const char *const *options = call->option_values;
    CLEANUP(listing_deinit) struct listing listing = {.options = options};
    struct heap_view *view = &listing.view;
    TRY(parse_options(call, &listing));
    TRY(heap_view_open(call, view));
    TRY(feature_require(view->runtime, FEATURE_FIELDS));
    listing.graph = (struct async_graph){{view->runtime}, options[OPTION_COMPLETED], tolerate, call->out};
    TRY(async_graph_build(&listing.graph, view->heap, &view->report));
    TRY(choose(&listing));
    if (options[OPTION_STATS])
        TRY(async_put_statistics(call->out, &listing.chosen));
    else
        TRY(options[OPTION_COALESCE] ? async_put_coalesced(call->out, &listing.chosen)
                                     : put_stacks(&listing));
    if (!listing.chosen.count)
        out_line(call->out, "No async stacks were found%s.",
                 options[OPTION_TASKS] && options[OPTION_COMPLETED] ? ""
                                                                    : ". -tasks and -completed show more");
    return heap_view_put_skipped(view);
}

const struct command dumpasync_command = {
    .name = "dumpasync",
    .spelling = "DumpAsync",
    .summary = "Show the logical stacks of pending async methods",
    .description = "Each stack begins with what is awaited. Below a frame, and indented, is what\n"
                   "continues when it completes. A method has its state and the line of its await.\n"
                   "Start with -stats or -coalesce on a busy process.",
    .options =
        {
            [OPTION_COALESCE] = {"coalesce", "merge the stacks that are alike, with counts"},
            [OPTION_STATS] = {"stats", "only count the methods, by where they wait", "stat"},
            [OPTION_FIELDS] = {"fields", "show each frame's arguments and variables", "f"},
            [OPTION_ADDRESS] = {"address", "stacks that hold this object", "addr", "ADDR"},
            [OPTION_METHOD_TABLE] = {"methodtable", "stacks that hold an object of this type", "mt", "ADDR"},
            [OPTION_TYPE] = {"type", "stacks with this in a type's or method's name", .value_name = "TEXT"},
            [OPTION_TASKS] = {"tasks", "also stacks without an async method", "t"},
            [OPTION_COMPLETED] = {"completed", "also tasks that have completed", "c"},
        },
    .examples = {"dumpasync -coalesce", "dumpasync -type Checkout -fields"},
    .run = run_dumpasync,
};
