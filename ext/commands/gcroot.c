#include "base/cleanup.h"
#include "base/large_array.h"
#include "commands/address.h"
#include "commands/graph_output.h"
#include "heap/path_groups.h"

#include <inttypes.h>

enum { OPTION_NO_STACKS, OPTION_LIMIT, OPTION_ALL, OPTION_TYPE, OPTION_MT, OPTION_NO_FOLD };
enum { DEFAULT_GROUPS = 10 };

struct query {
    struct heap_view view;
    unsigned kinds;
    uint64_t limit;
    bool is_folded;
    struct root_path path;
};

static void query_deinit(struct query *query)
{
    heap_view_deinit(&query->view);
    root_path_deinit(&query->path);
}

static struct error *put_rooted_path(const struct query *query, const struct root *previous)
{
    TRY(root_put(&query->view, query->path.root));
    TRY(root_put_lines(&query->view, query->path.root, previous));
    return path_put(&query->view, &query->path, query->is_folded);
}

static struct error *put_roots_of(struct query *query, uint32_t node)
{
    struct heap_view *view = &query->view;
    struct writer *out = view->out;
    CLEANUP(root_search_deinit) struct root_search search = {0};
    TRY(root_search_run(view->graph, node, query->kinds, &search));
    uint64_t address = object_index_address(&view->graph->index, node);
    out_address(out, "object", NULL, address);
    out_begin_array(out, "roots");
    for (size_t i = 0; i < MIN(search.found.count, query->limit); i++) {
        TRY(root_search_path(&search, search.found.items[i].root, &query->path));
        out_begin_object(out, NULL);
        TRY(put_rooted_path(query, i ? search.found.items[i - 1].root : NULL));
        out_end(out);
    }
    out_end(out);
    out_number(out, "count", NULL, search.found.count);
    out_line(out, "Found %zu unique roots.", search.found.count);
    if (search.found.count > query->limit)
        out_line(out, "The %" PRIu64 " with the shortest paths are shown.", query->limit);
    if (gc_heap_range_of(view->heap, address)->generation == GENERATION_FROZEN)
        out_line(out, "The object is frozen: the GC never collects it.");
    return NULL;
}

// A name that some type has in full means that type alone.
static struct error *choose_types(const struct heap_view *view, const char *text, uint64_t method_table,
                                  bool *is_wanted, uint64_t *count)
{
    for (int is_exact = 1; is_exact >= 0 && !*count; is_exact--) {
        vector_foreach (total, &view->graph->index.totals) {
            const char *name = NULL;
            if (!total->count || total->type->is_free)
                continue;
            if (text)
                TRY(heap_view_type_name(view, total->type, &name));
            bool matches = total->type->method_table == method_table;
            if (text)
                matches = is_exact ? strcmp(name, text) == 0 : strstr(name, text) != NULL;
            is_wanted[total->type->index] = matches;
            *count += matches ? total->count : 0;
        }
    }
    return *count ? NULL
                  : error_new(ERROR_NOT_FOUND,
                              "no object on the heap has such a type. dumpheap -stat lists them");
}

static struct error *put_groups(struct query *query, const char *text, uint64_t method_table)
{
    struct heap_view *view = &query->view;
    struct heap_graph *graph = view->graph;
    struct writer *out = view->out;
    LARGE_ARRAY(bool, is_wanted);
    LARGE_ARRAY(uint32_t, own_origins);
    uint64_t count = 0;
    TRY(large_array_create(&is_wanted, graph->index.totals.count));
    TRY(choose_types(view, text, method_table, is_wanted, &count));
    bool had_edges = graph->forward.first;
    TRY(query->kinds == ALL_ROOTS ? heap_graph_need_origins(graph)
                                  : origins_create(graph, query->kinds, &own_origins));
    if (!had_edges)
        digraph_deinit(&graph->forward);
    const uint32_t *origins = own_origins ? own_origins : graph->origins;
    CLEANUP(path_groups_deinit) struct path_groups groups = {0};
    TRY(path_groups_find(graph, origins, is_wanted, &groups));
    out_begin_array(out, "groups");
    for (size_t i = 0; i < MIN(groups.all.count, query->limit); i++) {
        TRY(root_path_from_origins(graph, origins, groups.all.items[i].example, &query->path));
        out_begin_object(out, NULL);
        out_number(out, "count", NULL, groups.all.items[i].count);
        out_line(out, "%" PRIu64 " of %" PRIu64 " objects are held like this one:", groups.all.items[i].count,
                 count);
        TRY(put_rooted_path(query, NULL));
        out_end(out);
    }
    out_end(out);
    out_number(out, "group_count", NULL, groups.all.count);
    out_number(out, "count", NULL, count);
    out_number(out, "unrooted", NULL, groups.dead_count);
    out_line(out, "Found %" PRIu64 " object%s in %zu group%s, and %" PRIu64 " without a root.",
             count - groups.dead_count, plural(count - groups.dead_count), groups.all.count,
             plural(groups.all.count), groups.dead_count);
    if (groups.all.count > query->limit)
        out_line(out, "The %" PRIu64 " largest groups are shown; -all shows the rest.", query->limit);
    return NULL;
}

static struct error *run_gcroot(struct invocation *call)
{
    const char *const *options = call->option_values;
    if (call->operands.count + !!options[OPTION_TYPE] + !!options[OPTION_MT] != 1)
        return error_new(ERROR_USAGE, "give one of an object's address, -type NAME and -mt ADDR");
    CLEANUP(query_deinit)
    struct query query = {
        .kinds = options[OPTION_NO_STACKS] ? ALL_ROOTS & ~STACK_ROOTS : ALL_ROOTS,
        .limit = call->operands.count || options[OPTION_ALL] ? UINT64_MAX : DEFAULT_GROUPS,
        .is_folded = !options[OPTION_NO_FOLD],
    };
    uint64_t method_table = 0;
    if (options[OPTION_LIMIT])
        TRY(number_parse(options[OPTION_LIMIT], "a count", &query.limit));
    if (options[OPTION_MT])
        TRY(address_parse(call->session, options[OPTION_MT], &method_table));
    if (call->operands.count) {
        uint32_t node;
        TRY(heap_view_open_at(call, call->operands.items[0], &query.view, &node));
        TRY(put_roots_of(&query, node));
    } else {
        TRY(heap_view_open(call, &query.view));
        TRY(heap_view_add_graph(&query.view));
        TRY(put_groups(&query, options[OPTION_TYPE], method_table));
    }
    return heap_view_put_skipped(&query.view);
}

const struct command gcroot_command = {
    .name = "gcroot",
    .spelling = "GCRoot",
    .operands = "[ADDR]",
    .max_operands = 1,
    .summary = "Show why an object, or the objects of a type, are alive",
    .description = "For an object: a shortest path from each root that reaches it, the shortest first.\n"
                   "For a type: its live objects, in groups that are held in the same way, with the\n"
                   "path of one from each. A step names the member of the object before it.",
    .options =
        {
            [OPTION_NO_STACKS] = {"nostacks", "leave out the roots in stacks and registers"},
            [OPTION_LIMIT] = {"limit", "at most this many roots (all by default) or groups (10)",
                              .value_name = "N"},
            [OPTION_ALL] = {"all", "all roots or groups"},
            [OPTION_TYPE] = {"type", "the type of this name, or else those with it in theirs",
                             .value_name = "NAME"},
            [OPTION_MT] = {"mt", "this type", .value_name = "ADDR"},
            [OPTION_NO_FOLD] = {"nofold", "every object of a long chain"},
        },
    .examples = {"gcroot 7f3a2c012a58", "gcroot -type Shop.Order"},
    .run = run_gcroot,
};
