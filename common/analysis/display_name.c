#include "analysis/display_name.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

#include <inttypes.h>

static struct error *append_type(struct runtime *runtime, uint64_t handle, struct text *name, unsigned depth);

// Takes `count` arguments off the list.
static struct error *append_arguments(struct runtime *runtime, struct type_list *arguments, uint32_t count,
                                      struct text *name, unsigned depth)
{
    for (uint32_t i = 0; i < count; i++) {
        uint64_t handle;
        TRY(type_list_get(runtime, *arguments, i, &handle));
        text_append(name, i ? ", " : "<");
        TRY(append_type(runtime, handle, name, depth + 1));
    }
    text_append(name, count ? ">" : "");
    arguments->address += (uint64_t)count * runtime->model.pointer_size;
    arguments->count -= count;
    return NULL;
}

// Each enclosing type takes as many of the arguments as its name says, after a backtick.
static struct error *append_definition(struct runtime *runtime, const struct metadata *metadata,
                                       uint32_t token, struct type_list *arguments, struct text *name,
                                       unsigned depth)
{
    TRY(name_check_limits(name, depth));
    uint32_t enclosing;
    struct type_row row;
    TRY(metadata_enclosing_type(metadata, token, &enclosing));
    TRY(metadata_type(metadata, token, &row));
    if (enclosing)
        TRY(append_definition(runtime, metadata, enclosing, arguments, name, depth + 1));
    text_printf(name, "%s%s%s", enclosing ? "+" : "", row.name_space, row.name_space[0] ? "." : "");
    const char *backtick = strrchr(row.name, '`');
    char *end = NULL;
    unsigned long count = backtick ? strtoul(backtick + 1, &end, 10) : 0;
    bool is_generic = count && !*end && count <= arguments->count;
    text_append_bytes(name, row.name, is_generic ? (size_t)(backtick - row.name) : strlen(row.name));
    return append_arguments(runtime, arguments, is_generic ? (uint32_t)count : 0, name, depth);
}

static struct error *append_type(struct runtime *runtime, uint64_t handle, struct text *name, unsigned depth)
{
    TRY(name_check_limits(name, depth));
    struct type type;
    TRY(type_read(runtime, handle, &type));
    if (type.inner) {
        TRY(append_type(runtime, type.inner, name, depth + 1));
        type_suffix_append(&type, name);
        return NULL;
    }
    if (type.is_free || token_table(type.token) != TABLE_TYPE_DEF || !token_row(type.token))
        return type_name_append(runtime, handle, name);
    const struct metadata *metadata;
    TRY(module_metadata(runtime, type.module, &metadata));
    TRY(append_definition(runtime, metadata, type.token, &type.arguments, name, depth));
    return append_arguments(runtime, &type.arguments, type.arguments.count, name, depth);
}

struct error *type_display_name(struct runtime *runtime, uint64_t handle, const char **result)
{
    *result = map_get(&runtime->caches[CACHE_TYPE_NAMES], handle);
    if (*result)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    struct error *error = append_type(runtime, handle, &name, 0);
    if (!error && !name.failed)
        return runtime_remember(runtime, CACHE_TYPE_NAMES, handle, text_string(&name), name.length + 1,
                                result);
    name.length = 0;
    text_printf(&name, "<MethodTable 0x%" PRIx64 ">", handle);
    *result = arena_string(&runtime->arena, text_string(&name));
    *result = *result ? *result : "<unknown>";
    return error ? error : error_no_memory();
}
