#include "heap/holder_census.h"

#include "analysis/display_name.h"
#include "base/cleanup.h"
#include "base/first_error.h"
#include "base/hash.h"
#include "base/large_array.h"
#include "heap/retention.h"
#include "heap/root_name.h"
#include "heap/root_paths.h"

enum { MAX_DEPTH = 12 };

struct named_type {
    const char *name;
    uint64_t hash;
};

struct survey {
    struct holder_census *census;
    const struct heap_graph *graph;
    unsigned side;
    struct named_type *types;
    struct holder **of_roots;
    uint32_t *root_indexes; // by node, from 1; filled in as paths are climbed
};

static void survey_deinit(struct survey *survey)
{
    large_array_destroy(&survey->types);
    large_array_destroy(&survey->of_roots);
    large_array_destroy(&survey->root_indexes);
}

static struct error *find_child(struct holder_census *census, struct holder *parent, struct named_type named,
                                struct holder **child)
{
    uint64_t key = hash_number(named.hash, (uintptr_t)parent);
    struct holder *found = map_get(&census->by_path, key);
    if (!found) {
        struct holder holder = {arena_string(&census->arena, named.name),
                                .next_sibling = parent->first_child};
        found = holder.name ? arena_copy(&census->arena, &holder, sizeof holder) : NULL;
        if (!found)
            return error_no_memory();
        parent->first_child = found;
    }
    *child = found;
    return map_put(&census->by_path, key, found);
}

static struct named_type named(const char *name)
{
    return (struct named_type){name, hash_bytes(0, name, strlen(name))};
}

static uint32_t root_index_of(const struct survey *survey, uint32_t node)
{
    const struct heap_graph *graph = survey->graph;
    uint32_t top = node;
    while (top < graph->index.node_count && !survey->root_indexes[top])
        top = graph->origins[top];
    uint32_t index =
        top < graph->index.node_count ? survey->root_indexes[top] : top - graph->index.node_count + 1;
    for (; node != top; node = graph->origins[node])
        survey->root_indexes[node] = index;
    return index - 1;
}

static struct error *find_root_holder(const struct survey *survey, uint32_t node, struct holder **holder)
{
    uint32_t index = root_index_of(survey, node);
    if (!survey->of_roots[index]) {
        CLEANUP(text_deinit) struct text label = {0};
        TRY(first_error_keep(
            &survey->census->gap,
            root_label_append(survey->graph->runtime, &survey->graph->roots.all.items[index], &label)));
        TRY(text_error(&label));
        TRY(find_child(survey->census, &survey->census->all, named(text_string(&label)),
                       &survey->of_roots[index]));
    }
    *holder = survey->of_roots[index];
    return NULL;
}

// It stops at a type that is already on the path, as in a linked list: the rest is counted above.
static struct error *add_subtree(const struct survey *survey, uint32_t place, struct holder *parent,
                                 uint32_t path[MAX_DEPTH], unsigned depth)
{
    const struct retention *retention = &survey->graph->retention;
    path[depth] = retention->types[place];
    for (unsigned above = 0; above < depth; above++) {
        if (path[above] == path[depth])
            return NULL;
    }
    struct holder *holder = parent;
    TRY(find_child(survey->census, parent, survey->types[path[depth]], &holder));
    holder->bytes[survey->side] += retained_bytes(retention, place);
    TRY(digraph_progress(survey->graph->runtime->target, "Naming holders", place, retention->tree.count));
    const uint32_t *spans = retention->tree.spans;
    for (uint32_t child = place + 1; depth + 1 < MAX_DEPTH && child < place + spans[place];
         child += spans[child])
        TRY(add_subtree(survey, child, holder, path, depth + 1));
    return NULL;
}

struct error *holder_census_add(struct holder_census *census, struct heap_graph *graph, unsigned side)
{
    TRY(heap_graph_need_retention(graph));
    TRY(heap_graph_need_origins(graph));
    CLEANUP(survey_deinit) struct survey survey = {census, graph, side};
    TRY(large_array_create(&survey.types, graph->index.totals.count));
    TRY(large_array_create(&survey.of_roots, graph->roots.all.count));
    TRY(large_array_create(&survey.root_indexes, graph->index.node_count));
    for (uint32_t type = 0; type < graph->index.totals.count; type++) {
        const char *name = "";
        if (heap_graph_type(graph, type))
            TRY(first_error_keep(
                &census->gap,
                type_display_name(graph->runtime, heap_graph_type(graph, type)->method_table, &name)));
        survey.types[type] = named(name);
    }
    const struct retention *retention = &graph->retention;
    for (uint32_t place = 1; place < retention->tree.count; place += retention->tree.spans[place]) {
        struct holder *root = &census->all;
        uint32_t path[MAX_DEPTH];
        TRY(find_root_holder(&survey, retention->tree.nodes[place], &root));
        root->bytes[side] += retained_bytes(retention, place);
        TRY(add_subtree(&survey, place, root, path, 0));
    }
    return target_progress(graph->runtime->target, "", 1, 1);
}

void holder_census_deinit(struct holder_census *census)
{
    map_deinit(&census->by_path);
    arena_deinit(&census->arena);
    error_destroy(census->gap);
}
