#include "breakpoints/point_bodies.h"

#include "analysis/source_lines.h"
#include "base/cleanup.h"
#include "contracts/code_heaps.h"
#include "contracts/loader.h"
#include "contracts/method_debug_info.h"

enum { MAX_TYPES_IN_METHOD = 1 << 16, MAX_TYPE_DEPTH = 256 };

struct error *compiled_body_match(struct runtime *runtime, const code_point_list *points,
                                  const struct code_block *block, const struct method_desc *method,
                                  point_body_list *bodies)
{
    vector_foreach (point, points) {
        if (point->module != method->table.module || point->token != method->token)
            continue;
        enum async_role role;
        TRY(method_async_role(runtime, method, &role));
        // The runtime calls a variant a thunk even where it has a copy of the IL.
        bool is_variant = role == (point->is_runtime_async ? ASYNC_BODY : ASYNC_THUNK);
        if (is_variant ? point->is_in_async_variant : role != ASYNC_THUNK)
            TRY(vector_push(bodies, (struct point_body){*point, *block, .is_async_variant = is_variant}));
    }
    return NULL;
}

static struct error *add_compiled(struct runtime *runtime, const code_point_list *points,
                                  const struct code_heap *heap, uint64_t start, point_body_list *bodies)
{
    struct code_block block;
    struct method_desc method;
    TRY(code_block_at(runtime, &heap->section, start, &block));
    if (block.kind != BLOCK_METHOD)
        return NULL;
    TRY(method_desc_read(runtime, block.method_desc, &method));
    size_t first = bodies->count;
    TRY(compiled_body_match(runtime, points, &block, &method, bodies));
    for (size_t i = first; i < bodies->count; i++) {
        const code_version_list *versions;
        TRY(code_versions_list(runtime, &method, &versions));
        const struct code_version *version = code_version_at(versions, start);
        if (version)
            TRY(code_version_tier(runtime, &method, version, &bodies->items[i].tier));
    }
    return NULL;
}

struct error *compiled_bodies_find(struct runtime *runtime, const code_point_list *points,
                                   point_body_list *bodies)
{
    struct jit_manager manager;
    CLEANUP(vector_deinit) address_list nodes = {0};
    TRY(jit_manager_read(runtime, MANAGER_JIT, &manager));
    if (manager.address)
        TRY(code_heap_nodes(runtime, &manager, &nodes));
    vector_foreach (node, &nodes) {
        struct code_heap heap;
        CLEANUP(vector_deinit) address_list starts = {0};
        TRY(code_heap_read(runtime, *node, &heap));
        // A host heap holds dynamic methods alone, and those have no tokens.
        if (heap.kind != HEAP_HOST)
            TRY(code_heap_methods(runtime, &heap, &starts));
        vector_foreach (start, &starts)
            TRY(add_compiled(runtime, points, &heap, *start, bodies));
    }
    return NULL;
}

static struct error *has_original_il(struct runtime *runtime, const struct code_block *block,
                                     bool *is_original)
{
    struct method_desc method;
    *is_original = true;
    if (!block->method_desc)
        return NULL;
    TRY(method_desc_read(runtime, block->method_desc, &method));
    return body_has_original_il(runtime, block, &method, is_original);
}

static struct error *add_statement(struct runtime *runtime, const struct point_body *body,
                                   address_list *addresses)
{
    const struct code_block *block = &body->block;
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    TRY(body_il_bounds(runtime, block, &bounds));
    // The JIT's own code can interrupt a statement, which then has a second bound.
    bool is_inside = false;
    vector_foreach (bound, &bounds) {
        uint64_t offset = bound->native_offset;
        bool is_its_own = bound->il_offset == (int32_t)body->point.il_offset;
        if (is_its_own && !is_inside && offset < (uint64_t)block->size + block->cold_size)
            TRY(vector_push(addresses, offset < block->size ? block->start + offset
                                                            : block->cold_start + (offset - block->size)));
        is_inside = is_its_own || (is_inside && bound->il_offset == IL_NONE);
    }
    return NULL;
}

struct error *point_body_addresses(struct runtime *runtime, const struct point_body *body,
                                   address_list *addresses)
{
    if (!body->point.line)
        return vector_push(addresses, body->block.start);
    bool is_original;
    TRY(has_original_il(runtime, &body->block, &is_original));
    return is_original ? add_statement(runtime, body, addresses) : NULL;
}

struct module_search {
    struct runtime *runtime;
    address_list *modules;
    unsigned types_seen;
};

static struct error *add_modules_of(struct module_search *search, uint64_t handle, unsigned depth);

static struct error *add_modules_of_list(struct module_search *search, struct type_list list, unsigned depth)
{
    for (uint32_t i = 0; i < list.count; i++) {
        uint64_t handle;
        TRY(type_list_get(search->runtime, list, i, &handle));
        TRY(add_modules_of(search, handle, depth + 1));
    }
    return NULL;
}

static struct error *add_modules_of(struct module_search *search, uint64_t handle, unsigned depth)
{
    if (depth > MAX_TYPE_DEPTH || ++search->types_seen > MAX_TYPES_IN_METHOD)
        return error_new(ERROR_BAD_DATA, "a method's type arguments have no end");
    struct type type;
    const struct module *module = NULL;
    TRY(type_read(search->runtime, handle, &type));
    if (type.module)
        TRY(module_read(search->runtime, type.module, &module));
    if (module && module->is_collectible)
        TRY(vector_push(search->modules, type.module));
    if (type.inner)
        TRY(add_modules_of(search, type.inner, depth + 1));
    return add_modules_of_list(search, type.arguments, depth);
}

struct error *method_collectible_modules(struct runtime *runtime, const struct method_desc *method,
                                         address_list *modules)
{
    struct module_search search = {runtime, modules};
    struct type_list arguments;
    TRY(method_instantiation(runtime, method, &arguments));
    TRY(add_modules_of(&search, method->table.address, 0));
    return add_modules_of_list(&search, arguments, 0);
}

struct error *caller_is_resumption(struct runtime *runtime, uint64_t return_address, bool *is_resumption)
{
    struct code_block block;
    struct method_desc method = {0};
    CLEANUP(text_deinit) struct text name = {0};
    TRY(code_block_find(runtime, return_address - 1, &block));
    if (block.kind == BLOCK_METHOD)
        TRY(method_desc_read(runtime, block.method_desc, &method));
    if (method.method_class == METHOD_DYNAMIC)
        TRY(method_simple_name(runtime, &method, &name));
    *is_resumption = strstr(text_string(&name), "AsyncResume") != NULL;
    return NULL;
}
