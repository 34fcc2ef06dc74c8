#include "commands/async_summary.h"

#include "base/cleanup.h"

#include <inttypes.h>

// A run of nodes that wait at one place.
struct group {
    size_t start;
    size_t count;
    size_t depth;
    const struct async_site *site;
};

struct grouping {
    async_node_list nodes;
    VECTOR(struct group) pending; // the largest last
    size_t visit;
};

static void grouping_deinit(struct grouping *grouping)
{
    vector_deinit(&grouping->nodes);
    vector_deinit(&grouping->pending);
}

// Each tier of a runtime-async method has sites of its own, with states that need not agree.
static int compare_sites(const struct async_site *a, const struct async_site *b)
{
    if (a == b)
        return 0;
    int order = strcmp(a->name, b->name);
    uint32_t line = a->point.place.line;
    if (order || line != b->point.place.line)
        return order ? order : line < b->point.place.line ? -1 : 1;
    if (a->form != b->form || a->has_state != b->has_state)
        return a->form != b->form ? (int)a->form - (int)b->form : a->has_state - b->has_state;
    return a->form == FORM_RUNTIME_ASYNC && line ? 0 : (a->state > b->state) - (a->state < b->state);
}

static int compare_nodes(const void *first, const void *second)
{
    const struct async_node *a = *(struct async_node *const *)first;
    const struct async_node *b = *(struct async_node *const *)second;
    int order = compare_sites(a->site, b->site);
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

static int compare_groups(const void *first, const void *second)
{
    const struct group *a = first;
    const struct group *b = second;
    return a->count != b->count ? (a->count < b->count ? -1 : 1) : compare_sites(b->site, a->site);
}

// Divides the nodes from `start` on into groups. A node that is there twice counts once.
static struct error *add_groups(struct grouping *grouping, size_t start, size_t depth)
{
    struct async_node **nodes = grouping->nodes.items;
    size_t first_group = grouping->pending.count;
    size_t end = start;
    if (start == grouping->nodes.count)
        return NULL;
    qsort(nodes + start, grouping->nodes.count - start, sizeof(struct async_node *), compare_nodes);
    for (size_t i = start; i < grouping->nodes.count; i++) {
        if (end > start && nodes[i] == nodes[end - 1])
            continue;
        if (end == start || compare_sites(nodes[i]->site, nodes[end - 1]->site) != 0)
            TRY(vector_push(&grouping->pending, (struct group){end, 0, depth, nodes[i]->site}));
        grouping->pending.items[grouping->pending.count - 1].count++;
        nodes[end++] = nodes[i];
    }
    grouping->nodes.count = end;
    qsort(grouping->pending.items + first_group, grouping->pending.count - first_group, sizeof(struct group),
          compare_groups);
    return NULL;
}

static struct error *grouping_begin(struct grouping *grouping, const async_node_list *nodes)
{
    vector_foreach (node, nodes)
        TRY(vector_push(&grouping->nodes, *node));
    return add_groups(grouping, 0, 0);
}

static void append_site(const struct async_site *site, struct text *line)
{
    if (site->has_state)
        text_printf(line, "(%d) ", site->state);
    async_site_append(site, line);
}

struct error *async_put_statistics(struct writer *out, const async_node_list *nodes)
{
    CLEANUP(grouping_deinit) struct grouping grouping = {0};
    CLEANUP(text_deinit) struct text line = {0};
    TRY(grouping_begin(&grouping, nodes));
    out_heading(out, "%-16s %-8s Type", "MT", "Count");
    out_begin_array(out, "statistics");
    while (grouping.pending.count) {
        struct group group = grouping.pending.items[--grouping.pending.count];
        out_begin_object(out, NULL);
        out_number(out, "count", NULL, group.count);
        async_site_put(out, group.site);
        out_end(out);
        line.length = 0;
        async_site_append(group.site, &line);
        if (group.site->has_state && !group.site->point.place.file)
            text_printf(&line, " (state %d)", group.site->state);
        out_line(out, "%016" PRIx64 " %-8zu %s", group.site->type->handle, group.count, text_string(&line));
    }
    out_end(out);
    out_number(out, "count", NULL, nodes->count);
    return text_error(&line);
}

// Within one stack a node's waiters follow it only once, which also ends cycles.
static struct error *put_group(struct grouping *grouping, struct writer *out, struct text *line)
{
    struct group group = grouping->pending.items[--grouping->pending.count];
    size_t start = grouping->nodes.count;
    bool is_repeated = true;
    for (size_t i = group.start; i < group.start + group.count; i++) {
        struct async_node *node = grouping->nodes.items[i];
        if (node->visit == grouping->visit)
            continue;
        node->visit = grouping->visit;
        is_repeated = false;
        for (const struct async_link *link = node->waiters; link; link = link->next)
            TRY(vector_push(&grouping->nodes, link->node));
    }
    out_begin_object(out, NULL);
    out_number(out, "depth", NULL, group.depth);
    out_number(out, "count", NULL, group.count);
    async_site_put(out, group.site);
    out_bool(out, "repeated", NULL, is_repeated);
    out_end(out);
    async_indent(group.depth, line);
    text_printf(line, "[%zu] %016" PRIx64 " ", group.count, group.site->type->handle);
    append_site(group.site, line);
    out_line(out, "%s%s", text_string(line), is_repeated ? " (shown above)" : "");
    TRY(add_groups(grouping, start, group.depth + 1));
    return out_stream(out);
}

struct error *async_put_coalesced(struct writer *out, const async_node_list *tops)
{
    CLEANUP(grouping_deinit) struct grouping grouping = {0};
    CLEANUP(text_deinit) struct text line = {0};
    TRY(grouping_begin(&grouping, tops));
    out_begin_array(out, "stacks");
    while (grouping.pending.count) {
        size_t others = grouping.pending.count - 1;
        size_t top_count = grouping.nodes.count;
        out_line(out, "STACKS %zu", ++grouping.visit);
        out_begin_object(out, NULL);
        out_begin_array(out, "frames");
        while (grouping.pending.count > others)
            TRY(put_group(&grouping, out, &line));
        out_end(out);
        out_end(out);
        out_blank_line(out);
        grouping.nodes.count = top_count;
    }
    out_end(out);
    return text_error(&line);
}
