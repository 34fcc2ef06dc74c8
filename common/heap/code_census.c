#include "heap/code_census.h"

#include "base/cleanup.h"
#include "base/first_error.h"
#include "contracts/code_versions.h"
#include "contracts/collectible.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "heap/characters.h"

#include <inttypes.h>

enum { MAX_CONTEXT_NAME = 200 };

void code_tally_add(struct code_tally *sum, const struct code_tally *part)
{
    sum->methods += part->methods;
    sum->bytes += part->bytes;
    sum->superseded_methods += part->superseded_methods;
    sum->superseded_bytes += part->superseded_bytes;
}

// These two return NULL without memory.
static struct code_share *find_share(struct code_census *census, struct code_shares *shares, uint64_t key)
{
    struct code_share *share = map_get(&shares->by_key, key);
    if (share)
        return share;
    share = arena_copy(&census->arena, &(struct code_share){.key = key}, sizeof *share);
    CLEANUP(error_cleanup) struct error *error = share ? vector_push(&shares->all, share) : NULL;
    if (share && !error)
        error = map_put(&shares->by_key, key, share);
    return error ? NULL : share;
}

// A NULL name is one that cannot be read.
static struct code_share *find_group(struct code_census *census, struct code_shares *groups, const char *name)
{
    if (!name)
        return find_share(census, groups, 0);
    // Patterns with one hash take the odd keys after it.
    for (uint64_t key = name_pattern_hash(name) | 1;; key += 2) {
        struct code_share *group = find_share(census, groups, key);
        if (group && !group->pattern.first)
            group->pattern.first = arena_string(&census->arena, name);
        if (!group || !group->pattern.first)
            return NULL;
        if (name_pattern_add(&group->pattern, name))
            return group;
    }
}

static struct error *add_to_share(struct code_census *census, struct code_shares *shares, uint64_t key,
                                  const struct code_tally *tally)
{
    struct code_share *share = find_share(census, shares, key);
    if (!share)
        return error_no_memory();
    code_tally_add(&share->tally, tally);
    return NULL;
}

static struct error *add_dynamic_method(struct code_census *census, const struct method_desc *method,
                                        const struct code_tally *tally, struct error **fault)
{
    CLEANUP(text_deinit) struct text name = {0};
    struct error *error = method_simple_name(census->runtime, method, &name);
    const char *known = error ? NULL : text_string(&name);
    TRY(first_error_keep(fault, error));
    TRY(text_error(&name));
    struct code_share *group = find_group(census, &census->dynamic_groups, known);
    if (!group)
        return error_no_memory();
    code_tally_add(&group->tally, tally);
    return vector_push(&group->members, method->address);
}

static struct error *add_allocator_of(struct code_census *census, const struct method_desc *method,
                                      const struct code_tally *tally, struct error **fault)
{
    uint64_t address;
    const struct module *module = NULL;
    struct error *error = method_loader_module(census->runtime, method, &address);
    TRY(first_error_keep(fault, error ? error : module_read(census->runtime, address, &module)));
    struct code_share *share = find_share(census, &census->allocators, module ? module->loader_allocator : 0);
    if (!share)
        return error_no_memory();
    share->is_collectible = module && module->is_collectible;
    code_tally_add(&share->tally, tally);
    return NULL;
}

static struct error *add_method(struct code_census *census, const struct method_desc *method,
                                const struct code_block *body, struct error **fault)
{
    enum tier tier;
    bool is_superseded;
    struct error *error = code_body_tier(census->runtime, method, body->start, &tier);
    tier = error ? TIER_UNKNOWN : tier;
    TRY(first_error_keep(fault, error));
    TRY(first_error_keep(fault,
                         code_body_is_superseded(census->runtime, method, body->start, &is_superseded)));
    const struct code_tally tally = {1, body->size, is_superseded, is_superseded ? body->size : 0};
    code_tally_add(&census->total, &tally);
    TRY(add_to_share(census, &census->tiers, tier, &tally));
    TRY(add_to_share(census, &census->modules, method->table.module, &tally));
    TRY(add_allocator_of(census, method, &tally, fault));
    return method->method_class == METHOD_DYNAMIC && !method->is_il_stub
               ? add_dynamic_method(census, method, &tally, fault)
               : NULL;
}

static struct error *add_body(struct code_census *census, const struct code_heap *heap, uint64_t start,
                              struct error **fault)
{
    struct code_block body;
    struct method_desc method;
    struct error *error = code_block_at(census->runtime, &heap->section, start, &body);
    const struct code_tally unknown = {1, error ? 0 : body.size};
    if (!error)
        error = method_desc_read(census->runtime, body.method_desc, &method);
    if (!error)
        return add_method(census, &method, &body, fault);
    TRY(first_error_keep(fault, error));
    code_tally_add(&census->total, &unknown);
    TRY(add_to_share(census, &census->tiers, TIER_UNKNOWN, &unknown));
    TRY(add_to_share(census, &census->modules, 0, &unknown));
    return add_to_share(census, &census->allocators, 0, &unknown);
}

struct error *code_census_add(struct code_census *census, const struct code_heap *heap,
                              const address_list *starts)
{
    CLEANUP(error_cleanup) struct error *fault = NULL;
    struct counted_heap counted = {.heap = *heap, .methods = starts->count};
    struct error *error = code_heap_usage(census->runtime, heap, &counted.usage);
    counted.has_usage = !error;
    TRY(first_error_keep(&fault, error));
    TRY(vector_push(&census->heaps, counted));
    vector_foreach (start, starts) {
        CLEANUP(error_cleanup) struct error *own = NULL;
        TRY(add_body(census, heap, *start, &own));
        TRY(first_error_keep(
            &fault, error_context(TAKE(own), "the method at 0x%" PRIx64 " is counted in part", *start)));
    }
    return TAKE(fault);
}

static struct error *describe_module(struct runtime *runtime, struct code_share *share)
{
    const struct module *module;
    TRY(module_read(runtime, share->key, &module));
    share->allocator = module->loader_allocator;
    share->is_collectible = module->is_collectible;
    return module_name(runtime, share->key, &share->name);
}

static struct error *read_context(struct code_census *census, uint64_t module, struct load_context *context)
{
    struct runtime *runtime = census->runtime;
    uint64_t object;
    TRY(module_load_context(runtime, module, &object));
    if (!object)
        return NULL;
    struct value value;
    struct value name;
    int64_t state;
    TRY(value_of_object(runtime, object, &value));
    TRY(value_integer_field(runtime, &value, "_state", &state));
    *context = (struct load_context){.object = object, .is_unloading = state != 0};
    TRY(value_field(runtime, &value, "_name", &name));
    if (name.kind != VALUE_STRING)
        return NULL;
    CLEANUP(characters_deinit) struct characters characters = {0};
    CLEANUP(text_deinit) struct text text = {0};
    TRY(characters_read(runtime, &name, 0, MAX_CONTEXT_NAME, &characters));
    units_append(characters.units.items, characters.units.count, 0, &text);
    context->name = arena_string(&census->arena, text_string(&text));
    return context->name ? text_error(&text) : error_no_memory();
}

// A collectible AssemblyBuilder names the context of its maker, but does not depend on it.
static struct error *describe_allocator_by(struct code_census *census, uint64_t address)
{
    const struct module *module;
    TRY(module_read(census->runtime, address, &module));
    struct code_share *share = map_get(&census->allocators.by_key, module->loader_allocator);
    if (!share || !share->is_collectible)
        return NULL;
    if (!share->name)
        TRY(module_name(census->runtime, address, &share->name));
    if (share->context.object || module->is_dynamic)
        return NULL;
    return error_context(read_context(census, address, &share->context), "the load context of %s",
                         share->name);
}

static struct error *describe_allocators(struct code_census *census, struct error **fault)
{
    bool has_collectible = false;
    vector_foreach (share, &census->allocators.all)
        has_collectible |= (*share)->is_collectible;
    if (!has_collectible)
        return NULL;
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(first_error_keep(fault, modules_list(census->runtime, &modules)));
    // The list leaves out those that the runtime has begun to free.
    vector_foreach (share, &census->modules.all) {
        if ((*share)->is_collectible)
            TRY(vector_push(&modules, (*share)->key));
    }
    vector_foreach (module, &modules)
        TRY(first_error_keep(fault, describe_allocator_by(census, *module)));
    return NULL;
}

static struct error *group_allocators(struct code_census *census)
{
    vector_foreach (each, &census->allocators.all) {
        const struct code_share *allocator = *each;
        if (!allocator->is_collectible)
            continue;
        struct code_share *group = find_group(census, &census->collectible_groups, allocator->name);
        if (!group)
            return error_no_memory();
        code_tally_add(&group->tally, &allocator->tally);
        group->unloading += allocator->context.is_unloading;
        TRY(vector_push(&group->members, allocator->key));
    }
    return NULL;
}

static struct error *name_groups(struct code_census *census, const struct code_shares *groups)
{
    CLEANUP(text_deinit) struct text name = {0};
    vector_foreach (group, &groups->all) {
        if (!(*group)->pattern.first)
            continue;
        name.length = 0;
        name_pattern_append(&(*group)->pattern, &name);
        (*group)->name = arena_string(&census->arena, text_string(&name));
        if (!(*group)->name)
            return error_no_memory();
    }
    return text_error(&name);
}

static int compare_shares(const void *left, const void *right)
{
    const struct code_share *a = *(struct code_share *const *)left;
    const struct code_share *b = *(struct code_share *const *)right;
    if (a->tally.bytes != b->tally.bytes)
        return a->tally.bytes > b->tally.bytes ? -1 : 1;
    int order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    return order ? order : (a->key > b->key) - (a->key < b->key);
}

#define ALL_SHARES(census)                                                                                   \
    {                                                                                                        \
        &(census)->tiers, &(census)->modules, &(census)->allocators, &(census)->dynamic_groups,              \
            &(census)->collectible_groups                                                                    \
    }

struct error *code_census_finish(struct code_census *census)
{
    CLEANUP(error_cleanup) struct error *fault = NULL;
    vector_foreach (share, &census->tiers.all)
        (*share)->name = tier_name((enum tier)(*share)->key);
    vector_foreach (share, &census->modules.all) {
        if ((*share)->key)
            TRY(first_error_keep(&fault, describe_module(census->runtime, *share)));
    }
    TRY(describe_allocators(census, &fault));
    TRY(group_allocators(census));
    TRY(name_groups(census, &census->dynamic_groups));
    TRY(name_groups(census, &census->collectible_groups));
    struct code_shares *tables[] = ALL_SHARES(census);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (tables[i]->all.count)
            qsort(tables[i]->all.items, tables[i]->all.count, sizeof(struct code_share *), compare_shares);
    }
    return TAKE(fault);
}

void code_census_deinit(struct code_census *census)
{
    struct code_shares *tables[] = ALL_SHARES(census);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        vector_foreach (share, &tables[i]->all)
            vector_deinit(&(*share)->members);
        vector_deinit(&tables[i]->all);
        map_deinit(&tables[i]->by_key);
    }
    vector_deinit(&census->heaps);
    arena_deinit(&census->arena);
}
