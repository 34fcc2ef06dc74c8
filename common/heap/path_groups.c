#include "heap/path_groups.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/large_array.h"

enum { MAX_TYPES_IN_SHAPE = 32 };

// A node's entry is its type until it is worked out, and then its shape with these flags.
#define HAS_SHAPE 0x80000000U
#define IS_WANTED 0x40000000U

struct shape {
    struct path_group group;
    uint32_t number;
    uint32_t type;
    uint32_t length;
    const struct shape *parent;
};

struct grouping {
    const struct heap_graph *graph;
    const uint32_t *origins;
    const bool *is_wanted;
    uint32_t *entries;
    struct arena arena;
    VECTOR(struct shape *) shapes;
    struct map of_roots;
    struct map of_steps;
    node_list pending;
};

static void grouping_deinit(struct grouping *grouping)
{
    large_array_destroy(&grouping->entries);
    arena_deinit(&grouping->arena);
    vector_deinit(&grouping->shapes);
    map_deinit(&grouping->of_roots);
    map_deinit(&grouping->of_steps);
    vector_deinit(&grouping->pending);
}

// These four return NULL without memory.
static struct shape *add_shape(struct grouping *grouping, struct shape shape)
{
    shape.number = (uint32_t)grouping->shapes.count;
    struct shape *kept = shape.number < IS_WANTED ? arena_copy(&grouping->arena, &shape, sizeof shape) : NULL;
    CLEANUP(error_cleanup) struct error *error = kept ? vector_push(&grouping->shapes, kept) : NULL;
    return error ? NULL : kept;
}

static struct shape *remember(struct map *known, uint64_t key, struct shape *shape)
{
    CLEANUP(error_cleanup) struct error *error = shape ? map_put(known, key, shape) : NULL;
    return error ? NULL : shape;
}

static struct shape *shape_of_root(struct grouping *grouping, const struct root *root)
{
    uint64_t key = hash_number(0, root->kind);
    if (root->kind == ROOT_STATIC)
        key = hash_number(hash_number(key, root->field->method_table), root->field->token);
    else if (root->kind == ROOT_HANDLE)
        key = hash_number(key, root->handle);
    else if (root->kind == ROOT_STACK || root->kind == ROOT_CONSERVATIVE)
        key = hash_number(key, root->frame->method_desc ? root->frame->method_desc
                                                        : (uintptr_t)root->frame->holder);
    struct shape *shape = map_get(&grouping->of_roots, key);
    return shape ? shape : remember(&grouping->of_roots, key, add_shape(grouping, (struct shape){0}));
}

static struct shape *extend(struct grouping *grouping, struct shape *before, uint32_t type)
{
    uint64_t key = (uint64_t)before->number << 32 | type;
    struct shape *shape = before->length == MAX_TYPES_IN_SHAPE ? before : map_get(&grouping->of_steps, key);
    if (shape)
        return shape;
    for (const struct shape *earlier = before; earlier->parent; earlier = earlier->parent)
        shape = earlier->type == type ? before : shape;
    if (!shape)
        shape =
            add_shape(grouping, (struct shape){.type = type, .length = before->length + 1, .parent = before});
    return remember(&grouping->of_steps, key, shape);
}

static struct shape *shape_in(const struct grouping *grouping, uint32_t node)
{
    return grouping->shapes.items[grouping->entries[node] % IS_WANTED];
}

static struct error *find_shape(struct grouping *grouping, uint32_t node)
{
    const struct heap_graph *graph = grouping->graph;
    for (; node < graph->index.node_count && !(grouping->entries[node] & HAS_SHAPE);
         node = grouping->origins[node])
        TRY(vector_push(&grouping->pending, node));
    struct shape *shape = node < graph->index.node_count
                              ? shape_in(grouping, node)
                              : shape_of_root(grouping, root_of_origins(graph, grouping->origins, node));
    while (shape && grouping->pending.count) {
        uint32_t *entry = &grouping->entries[grouping->pending.items[--grouping->pending.count]];
        shape = extend(grouping, shape, *entry);
        if (shape)
            *entry = HAS_SHAPE | (grouping->is_wanted[*entry] ? IS_WANTED : 0) | shape->number;
    }
    return shape ? NULL : error_no_memory();
}

static int compare_groups(const void *left, const void *right)
{
    const struct path_group *a = left;
    const struct path_group *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->example > b->example) - (a->example < b->example);
}

struct error *path_groups_find(const struct heap_graph *graph, const uint32_t *origins, const bool *is_wanted,
                               struct path_groups *groups)
{
    static const char activity[] = "Grouping paths";
    struct target *target = graph->runtime->target;
    CLEANUP(grouping_deinit) struct grouping grouping = {graph, origins, is_wanted};
    TRY(large_array_create(&grouping.entries, graph->index.node_count));
    TRY(heap_graph_describe(graph, NULL, grouping.entries, NULL));
    for (uint32_t node = 1; node < graph->index.node_count; node++) {
        TRY(digraph_progress(target, activity, node, graph->index.node_count));
        uint32_t entry = grouping.entries[node];
        if (!(entry & HAS_SHAPE ? entry & IS_WANTED : is_wanted[entry]))
            continue;
        groups->dead_count += !origins[node];
        if (!origins[node])
            continue;
        TRY(find_shape(&grouping, node));
        struct path_group *group = &shape_in(&grouping, node)->group;
        group->example = group->count++ ? group->example : node;
    }
    vector_foreach (shape, &grouping.shapes) {
        if ((*shape)->group.count)
            TRY(vector_push(&groups->all, (*shape)->group));
    }
    if (groups->all.count)
        qsort(groups->all.items, groups->all.count, sizeof *groups->all.items, compare_groups);
    return target_progress(target, activity, 1, 1);
}
