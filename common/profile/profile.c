#include "profile/profile.h"

#include "base/hash.h"
#include "base/text.h"

// The maps hold indexes, which must not look like NULL.
static void *index_as_value(size_t index)
{
    return (void *)(index + 1); // NOLINT(performance-no-int-to-ptr)
}

static uint32_t value_as_index(const void *value)
{
    return (uint32_t)((uintptr_t)value - 1);
}

static bool is_same_function(const struct profile_function *one, const struct profile_function *other)
{
    return one->kind == other->kind && strings_are_equal(one->name, other->name) &&
           strings_are_equal(one->tier, other->tier) && strings_are_equal(one->module, other->module) &&
           strings_are_equal(one->build_id, other->build_id);
}

struct error *profile_function_index(struct profile *profile, const struct profile_function *function,
                                     uint32_t *index)
{
    uint64_t hash = hash_bytes(function->kind, function->name, strlen(function->name));
    for (const void *known; (known = map_get(&profile->function_by_hash, hash)); hash++) {
        *index = value_as_index(known);
        if (is_same_function(&profile->functions.items[*index], function))
            return NULL;
    }
    struct profile_function kept = *function;
    struct arena *storage = &profile->storage;
    *index = (uint32_t)profile->functions.count;
    if (!arena_keep_string(storage, &kept.name) || !arena_keep_string(storage, &kept.tier) ||
        !arena_keep_string(storage, &kept.module) || !arena_keep_string(storage, &kept.build_id))
        return error_no_memory();
    TRY(vector_push(&profile->functions, kept));
    return map_put(&profile->function_by_hash, hash, index_as_value(*index));
}

struct error *profile_child(struct profile *profile, uint32_t parent, uint32_t function, uint32_t *node)
{
    uint64_t edge = hash_number(0, (uint64_t)parent << 32 | function); // one to one
    const void *known = map_get(&profile->node_by_edge, edge);
    *node = known ? value_as_index(known) : (uint32_t)profile->nodes.count;
    if (known)
        return NULL;
    if (*node == NO_PROFILE_NODE)
        return error_no_memory();
    TRY(vector_push(&profile->nodes, (struct profile_node){parent, function}));
    return map_put(&profile->node_by_edge, edge, index_as_value(*node));
}

void profile_count(struct profile *profile, uint32_t node, uint64_t samples)
{
    profile->nodes.items[node].self += samples;
    profile->samples += samples;
}

const char *function_kind_name(enum function_kind kind)
{
    static const char *const names[FUNCTION_KIND_COUNT] = {
        [FUNCTION_THREAD] = "thread",   [FUNCTION_KERNEL] = "kernel", [FUNCTION_NATIVE] = "native",
        [FUNCTION_RUNTIME] = "runtime", [FUNCTION_STUB] = "stub",     [FUNCTION_MANAGED] = "managed",
        [FUNCTION_UNKNOWN] = "unknown"};
    return names[kind];
}

void profile_deinit(struct profile *profile)
{
    vector_deinit(&profile->functions);
    vector_deinit(&profile->nodes);
    map_deinit(&profile->function_by_hash);
    map_deinit(&profile->node_by_edge);
    arena_deinit(&profile->storage);
    *profile = (struct profile){0};
}
