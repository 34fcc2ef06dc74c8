#include "profile/call_order.h"

#include "base/cleanup.h"

#include <string.h>

// What a node and its descendants come to, and where its next child goes.
struct subtree {
    uint64_t samples;
    uint64_t next_start;
    uint32_t calls;
    uint32_t next_place;
    uint32_t child_depth;
};

static int compare_strings(const char *one, const char *other)
{
    return strcmp(one ? one : "", other ? other : "");
}

int profile_functions_compare(const struct profile_function *one, const struct profile_function *other)
{
    int order = strcmp(one->name, other->name);
    order = order ? order : compare_strings(one->tier, other->tier);
    order = order ? order : compare_strings(one->module, other->module);
    order = order ? order : compare_strings(one->build_id, other->build_id);
    return order ? order : (int)one->kind - (int)other->kind;
}

// Subtree 0 is that of the whole profile, and node N has subtree N + 1.
static uint32_t subtree_of_parent(const struct profile_node *node)
{
    return node->parent == NO_PROFILE_NODE ? 0 : node->parent + 1;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct profile *profile = context;
    const struct profile_node *one = &profile->nodes.items[*(const uint32_t *)left];
    const struct profile_node *other = &profile->nodes.items[*(const uint32_t *)right];
    if (one->parent != other->parent)
        return subtree_of_parent(one) < subtree_of_parent(other) ? -1 : 1;
    return profile_functions_compare(&profile->functions.items[one->function],
                                     &profile->functions.items[other->function]);
}

struct error *call_order_init(struct call_order *calls, const struct profile *profile)
{
    size_t count = profile->nodes.count;
    CLEANUP(free_pointer) struct subtree *subtrees = calloc(count + 1, sizeof *subtrees);
    CLEANUP(free_pointer) uint32_t *sampled = calloc(count + 1, sizeof *sampled);
    *calls = (struct call_order){.items = calloc(count + 1, sizeof *calls->items)};
    if (!subtrees || !sampled || !calls->items)
        return error_no_memory();
    for (size_t i = count; i--;) {
        const struct profile_node *node = &profile->nodes.items[i];
        struct subtree *own = &subtrees[i + 1];
        own->samples += node->self;
        if (!own->samples)
            continue;
        subtrees[subtree_of_parent(node)].samples += own->samples;
        subtrees[subtree_of_parent(node)].calls += ++own->calls;
        sampled[calls->count++] = (uint32_t)i;
    }
    // A parent's index is below its children's, so this order places it first.
    qsort_r(sampled, calls->count, sizeof *sampled, compare_nodes, (void *)profile);
    for (size_t i = 0; i < calls->count; i++) {
        const struct profile_node *node = &profile->nodes.items[sampled[i]];
        struct subtree *parent = &subtrees[subtree_of_parent(node)];
        struct subtree *own = &subtrees[sampled[i] + 1];
        calls->items[parent->next_place] = (struct ordered_call){
            node->function, parent->child_depth, node->self, own->samples, parent->next_start};
        own->next_place = parent->next_place + 1;
        own->next_start = parent->next_start;
        own->child_depth = parent->child_depth + 1;
        parent->next_place += own->calls;
        parent->next_start += own->samples;
        calls->levels = MAX(calls->levels, own->child_depth);
    }
    return NULL;
}

void call_order_deinit(struct call_order *calls)
{
    free(calls->items);
    *calls = (struct call_order){0};
}
