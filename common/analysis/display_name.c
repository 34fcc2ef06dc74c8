#include "analysis/display_name.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/reader.h"

#include <inttypes.h>

static struct error *append_type(struct runtime *runtime, uint64_t handle, struct text *name, unsigned depth);

// Either handles in the target, or names.
struct arguments {
    struct type_list handles;
    const char *const *names;
    uint32_t used;
};

// Takes the next `count` arguments.
static struct error *append_arguments(struct runtime *runtime, struct arguments *arguments, uint32_t count,
                                      struct text *name, unsigned depth)
{
    for (uint32_t i = 0; i < count; i++, arguments->used++) {
        text_append(name, i ? ", " : "<");
        if (arguments->names) {
            text_append(name, arguments->names[arguments->used]);
            continue;
        }
        uint64_t handle;
        TRY(type_list_get(runtime, arguments->handles, arguments->used, &handle));
        TRY(append_type(runtime, handle, name, depth + 1));
    }
    text_append(name, count ? ">" : "");
    return NULL;
}

// Each enclosing type takes as many of the arguments as its name says, after a backtick.
static struct error *append_definition(struct runtime *runtime, const struct metadata *metadata,
                                       uint32_t token, struct arguments *arguments, struct text *name,
                                       unsigned depth)
{
    TRY(name_check_limits(name, depth));
    uint32_t enclosing;
    struct type_row row;
    TRY(metadata_type_scope(metadata, token, &enclosing));
    TRY(metadata_type(metadata, token, &row));
    if (token_table(enclosing) != token_table(token))
        enclosing = 0;
    if (enclosing)
        TRY(append_definition(runtime, metadata, enclosing, arguments, name, depth + 1));
    text_printf(name, "%s%s%s", enclosing ? "+" : "", row.name_space, row.name_space[0] ? "." : "");
    const char *backtick = strrchr(row.name, '`');
    char *end = NULL;
    unsigned long count = backtick ? strtoul(backtick + 1, &end, 10) : 0;
    bool is_generic = count && !*end && count <= arguments->handles.count - arguments->used;
    text_append_bytes(name, row.name, is_generic ? (size_t)(backtick - row.name) : strlen(row.name));
    return append_arguments(runtime, arguments, is_generic ? (uint32_t)count : 0, name, depth);
}

// The runtime's own name for it: the bytes that it adds, then the offset and length of each run of references
// among them. heap/object_type.c describes the map of those.
static struct error *append_continuation(struct runtime *runtime, uint64_t handle, struct text *name)
{
    struct method_table table;
    struct method_table base;
    TRY(method_table_read(runtime, handle, &table));
    TRY(method_table_read(runtime, table.parent, &base));
    READER(in, runtime);
    uint64_t word = pointer_size(&in);
    uint64_t data = base.base_size - word;
    uint64_t run_count = table.has_gc_pointers ? read_pointer(&in, handle - word) : 0;
    text_printf(name, "Continuation_%u", table.base_size - base.base_size);
    for (uint64_t i = 1; i <= run_count && !in.error; i++) {
        uint64_t offset = read_pointer(&in, handle - 2 * i * word);
        uint64_t size = read_pointer(&in, handle - 2 * i * word - word) + table.base_size;
        if (i > table.base_size / word)
            return error_new(ERROR_BAD_DATA, "the type 0x%" PRIx64 " has more references than words", handle);
        if (offset >= data)
            text_printf(name, "_%" PRIu64 "_%" PRIu64, offset - data, size / word);
    }
    return reader_finish(&in);
}

static struct error *append_instantiation(struct runtime *runtime, uint64_t module, uint32_t token,
                                          struct arguments arguments, struct text *name, unsigned depth)
{
    const struct metadata *metadata;
    TRY(module_metadata(runtime, module, &metadata));
    TRY(append_definition(runtime, metadata, token, &arguments, name, depth));
    return append_arguments(runtime, &arguments, arguments.handles.count - arguments.used, name, depth);
}

struct error *token_display_name_append(struct runtime *runtime, uint64_t module, uint32_t token,
                                        const char *const *arguments, uint32_t count, struct text *name)
{
    return append_instantiation(runtime, module, token, (struct arguments){{.count = count}, arguments}, name,
                                0);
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
    if (type.is_continuation)
        return append_continuation(runtime, handle, name);
    if (type.is_free || token_table(type.token) != TABLE_TYPE_DEF || !token_row(type.token))
        return type_name_append(runtime, handle, name);
    return append_instantiation(runtime, type.module, type.token, (struct arguments){type.arguments}, name,
                                depth);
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
