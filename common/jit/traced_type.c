#include "jit/traced_type.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

// Pair<T, T> doubles the tree at each level.
enum { MAX_DEPTH = 1000, MAX_TYPES = 1 << 17, MAX_ENCLOSING = 256 };

struct builder {
    struct runtime *runtime;
    struct arena *storage;
    size_t types;
};

static struct error *read_type(struct builder *builder, uint64_t handle, unsigned depth,
                               struct traced_type *traced);

static struct error *too_large(void)
{
    return error_new(ERROR_UNSUPPORTED, "a type is nested over %d deep or has over %d parts", MAX_DEPTH,
                     MAX_TYPES);
}

static struct error *read_types(struct builder *builder, struct type_list handles, unsigned depth,
                                struct traced_types *types)
{
    if (!handles.count)
        return NULL;
    if ((builder->types += handles.count) > MAX_TYPES)
        return too_large();
    types->items = arena_alloc(builder->storage, handles.count * sizeof *types->items);
    if (!types->items)
        return error_no_memory();
    for (uint32_t i = 0; i < handles.count; i++) {
        uint64_t handle;
        TRY(type_list_get(builder->runtime, handles, i, &handle));
        TRY(read_type(builder, handle, depth + 1, &types->items[i]));
        types->count++;
    }
    return NULL;
}

static struct error *read_definition(struct builder *builder, const struct type *type,
                                     struct traced_type *traced)
{
    const struct metadata *metadata;
    TRY(module_metadata(builder->runtime, type->module, &metadata));
    TRY(module_name(builder->runtime, type->module, &traced->module));
    const char *names[MAX_ENCLOSING + 1];
    size_t first = COUNT_OF(names);
    for (uint32_t token = type->token; token;) {
        struct type_row row;
        if (!first)
            return too_large();
        TRY(metadata_type(metadata, token, &row));
        TRY(metadata_enclosing_type(metadata, token, &token));
        traced->name_space = row.name_space;
        names[--first] = row.name;
    }
    traced->name = names[MAX_ENCLOSING];
    traced->enclosing =
        arena_copy(builder->storage, names + first, (COUNT_OF(names) - first) * sizeof *names);
    traced->enclosing_count = traced->enclosing ? MAX_ENCLOSING - first : 0;
    return traced->enclosing ? NULL : error_no_memory();
}

static struct error *read_compound(struct builder *builder, const struct type *type, unsigned depth,
                                   struct traced_type *traced, struct text *name)
{
    struct traced_type *element = arena_alloc(builder->storage, sizeof *element);
    if (!element)
        return error_no_memory();
    TRY(read_type(builder, type->inner, depth + 1, element));
    *traced = (struct traced_type){element->name, element->name_space, element->module, .element = element};
    text_append(name, element->name);
    type_suffix_append(type, name);
    return NULL;
}

static struct error *read_type(struct builder *builder, uint64_t handle, unsigned depth,
                               struct traced_type *traced)
{
    struct type type;
    if (depth > MAX_DEPTH)
        return too_large();
    TRY(type_read(builder->runtime, handle, &type));
    traced->name_space = "";
    if (!type.inner && token_table(type.token) == TABLE_TYPE_DEF && token_row(type.token)) {
        TRY(read_definition(builder, &type, traced));
        return type.is_generic_definition ? NULL
                                          : read_types(builder, type.arguments, depth, &traced->arguments);
    }
    CLEANUP(text_deinit) struct text name = {0};
    TRY(type.inner ? read_compound(builder, &type, depth, traced, &name)
                   : type_name_append(builder->runtime, handle, &name));
    const char *kept = arena_string(builder->storage, text_string(&name));
    if (!kept || name.failed)
        return error_no_memory();
    traced->name = kept;
    return NULL;
}

struct error *traced_type_read(struct runtime *runtime, uint64_t handle, struct arena *storage,
                               struct traced_type *type)
{
    return read_type(&(struct builder){runtime, storage}, handle, 0, type);
}

struct error *traced_types_read(struct runtime *runtime, struct type_list handles, struct arena *storage,
                                struct traced_types *types)
{
    return read_types(&(struct builder){runtime, storage}, handles, 0, types);
}
