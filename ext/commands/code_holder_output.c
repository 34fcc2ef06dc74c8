#include "commands/code_holder_output.h"

#include "base/cleanup.h"
#include "commands/graph_output.h"
#include "heap/code_holders.h"

#include <inttypes.h>

enum group_kind { GROUP_DYNAMIC, GROUP_COLLECTIBLE, GROUP_KIND_COUNT };

static const struct {
    const char *key;
    const char *members;
} kinds[GROUP_KIND_COUNT] = {
    [GROUP_DYNAMIC] = {"dynamic", "dynamic methods"},
    [GROUP_COLLECTIBLE] = {"collectible", "collectible loader allocators"},
};

struct search {
    struct heap_view view;
    const struct code_share *groups[GROUP_KIND_COUNT]; // or NULL
    struct code_holders holders[GROUP_KIND_COUNT];
    struct root_path path;
};

static void search_deinit(struct search *search)
{
    heap_view_deinit(&search->view);
    for (size_t kind = 0; kind < GROUP_KIND_COUNT; kind++)
        code_holders_deinit(&search->holders[kind]);
    root_path_deinit(&search->path);
}

static const struct code_share *largest_match(const struct code_shares *groups, const char *name,
                                              bool is_exact)
{
    vector_foreach (group, &groups->all) {
        const char *own = (*group)->name;
        if (!name || (own && (is_exact ? strcmp(own, name) == 0 : strstr(own, name) != NULL)))
            return *group;
    }
    return NULL;
}

// A name that some group has in full means that group alone. Returns false if there is none.
static bool choose_groups(struct search *search, const struct code_census *census, const char *name)
{
    for (int is_exact = 1; is_exact >= 0; is_exact--) {
        search->groups[GROUP_DYNAMIC] = largest_match(&census->dynamic_groups, name, is_exact);
        search->groups[GROUP_COLLECTIBLE] = largest_match(&census->collectible_groups, name, is_exact);
        if (search->groups[GROUP_DYNAMIC] || search->groups[GROUP_COLLECTIBLE])
            return true;
    }
    return false;
}

static struct error *run_search(struct search *search, const struct code_census *census)
{
    struct heap_view *view = &search->view;
    TRY(heap_view_read(view));
    TRY(heap_view_add_graph(view));
    if (search->groups[GROUP_DYNAMIC])
        TRY(dynamic_method_holders(view->graph, search->groups[GROUP_DYNAMIC],
                                   &search->holders[GROUP_DYNAMIC]));
    if (search->groups[GROUP_COLLECTIBLE])
        TRY(allocator_holders(view->graph, census, search->groups[GROUP_COLLECTIBLE],
                              &search->holders[GROUP_COLLECTIBLE]));
    return NULL;
}

static struct error *put_way(struct search *search, const struct path_group *way, size_t member_count)
{
    const struct heap_view *view = &search->view;
    TRY(root_path_from_origins(view->graph, view->graph->origins, way->example, &search->path));
    out_begin_object(view->out, NULL);
    out_number(view->out, "count", NULL, way->count);
    out_line(view->out, "%" PRIu64 " of %zu are held like this one:", way->count, member_count);
    TRY(root_put(view, search->path.root));
    TRY(root_put_lines(view, search->path.root, NULL));
    TRY(path_put(view, &search->path, true));
    out_end(view->out);
    return NULL;
}

static struct error *put_group(struct search *search, enum group_kind kind, uint64_t limit)
{
    struct writer *out = search->view.out;
    const struct code_share *group = search->groups[kind];
    struct code_holders *holders = &search->holders[kind];
    size_t count = group->members.count;
    size_t way_count = holders->ways.all.count;
    out_blank_line(out);
    out_begin_object(out, NULL);
    out_string(out, "kind", NULL, kinds[kind].key);
    out_string(out, "name", NULL, group->name);
    out_number(out, "count", NULL, count);
    out_line(out, "What keeps the %s %s alive:", kinds[kind].members,
             group->name ? group->name : "of unknown names");
    out_begin_array(out, "groups");
    for (size_t i = 0; i < MIN(way_count, limit); i++)
        TRY(put_way(search, &holders->ways.all.items[i], count));
    out_end(out);
    out_number(out, "group_count", NULL, way_count);
    out_number(out, "unrooted", NULL, holders->unrooted);
    out_number(out, "unknown", NULL, holders->unknown);
    out_end(out);
    out_line(out, "Found %" PRIu64 " held in %zu ways, and %" PRIu64 " without a root.",
             count - holders->unrooted - holders->unknown, way_count, holders->unrooted);
    if (way_count > limit)
        out_line(out, "The %" PRIu64 " most common ways are shown; -all shows the rest.", limit);
    return out_tolerate(out, error_context(TAKE(holders->gap), "the holders of %" PRIu64 " %s are unknown",
                                           holders->unknown, kinds[kind].members));
}

struct error *code_holders_put(struct writer *out, const struct code_census *census, const char *name,
                               uint64_t limit)
{
    CLEANUP(search_deinit) struct search search = {.view = {.runtime = census->runtime, .out = out}};
    if (!choose_groups(&search, census, name)) {
        if (name)
            return error_new(ERROR_NOT_FOUND,
                             "no group of dynamic methods or collectible assemblies has '%s' in its name. "
                             "'codeheaps -stat -all' lists them",
                             name);
        out_begin_array(out, "holders");
        out_end(out);
        out_blank_line(out);
        out_line(out, "No dynamic or collectible code was found. Other code stays until the process ends.");
        return NULL;
    }
    struct error *error = run_search(&search, census);
    if (error) {
        out_null(out, "holders");
        return out_tolerate(
            out, error_context(error, "the holders are unknown, for the GC heap cannot be searched"));
    }
    out_begin_array(out, "holders");
    for (size_t kind = 0; kind < GROUP_KIND_COUNT; kind++) {
        if (search.groups[kind])
            TRY(put_group(&search, kind, limit));
    }
    out_end(out);
    return heap_view_put_skipped(&search.view);
}

void code_holders_put_skipped(struct writer *out, const struct code_census *census)
{
    out_null(out, "holders");
    if (!census->dynamic_groups.all.count && !census->collectible_groups.all.count)
        return;
    out_blank_line(out);
    out_line(out, "The GC heap was not searched. -holders finds what keeps the largest groups alive.");
}
