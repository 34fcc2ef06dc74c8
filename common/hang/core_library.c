#include "hang/core_library.h"

#include "analysis/type_reference.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "image/metadata_search.h"

#include <inttypes.h>

static struct error *find_type(struct runtime *runtime, const char *path, uint64_t *handle)
{
    struct type_token library;
    const struct metadata *metadata;
    TRY(system_type_find(runtime, "Object", &library, handle));
    TRY(module_metadata(runtime, library.module, &metadata));
    CLEANUP(free_pointer) char *name_space = strdup(path);
    if (!name_space)
        return error_no_memory();
    char *names = strrchr(name_space, '.');
    *names++ = '\0';
    uint32_t token = 0;
    while (names) {
        struct type_row row = {token ? "" : name_space, strsep(&names, "+")};
        TRY(metadata_find_type(metadata, row, token, &token));
        if (!token)
            return error_new(ERROR_UNSUPPORTED, "this runtime has no type %s. Get a newer clrlens", path);
    }
    return module_look_up(runtime, library.module, Module_TypeDefToMethodTableMap, token, handle);
}

struct error *core_static(struct runtime *runtime, const char *path, const char *name,
                          const struct managed_thread *thread, struct value *value)
{
    *value = (struct value){0};
    uint64_t handle = 0;
    TRY(feature_require(runtime, FEATURE_FIELDS));
    TRY(find_type(runtime, path, &handle));
    if (!handle)
        return NULL;
    const struct exact_type *type;
    const struct type_members *members;
    TRY(exact_type_of(runtime, handle, &type));
    TRY(type_members(runtime, type, &members));
    const struct member *member = member_find(members, name, true);
    if (!member)
        return error_new(ERROR_UNSUPPORTED, "this runtime has no static %s.%s. Get a newer clrlens", path,
                         name);
    struct place place;
    TRY(static_place(runtime, member, thread, &place));
    return place.address ? value_at(runtime, &place, value) : NULL;
}

struct error *value_is_a(struct runtime *runtime, const struct value *value, const char *definition,
                         bool *is_one)
{
    const struct exact_type *ancestor = NULL;
    struct error *error =
        value->kind == VALUE_CLASS ? exact_type_ancestor(runtime, value->type, definition, &ancestor) : NULL;
    *is_one = !error && ancestor;
    return error;
}

struct error *value_field_if_any(struct runtime *runtime, const struct value *owner, const char *name,
                                 struct value *value)
{
    struct value whole = *owner;
    *value = (struct value){0};
    if (whole.kind != VALUE_CLASS && whole.kind != VALUE_STRUCT)
        return NULL;
    const struct type_members *members;
    TRY(type_members(runtime, whole.type, &members));
    const struct member *member = member_find(members, name, false);
    if (!member)
        return NULL;
    struct place place;
    TRY(member_place(runtime, &whole, member, &place));
    return value_at(runtime, &place, value);
}

struct error *array_open(struct runtime *runtime, const struct value *value, struct collection *array)
{
    if (value->kind == VALUE_NULL)
        return NULL;
    if (value->kind != VALUE_ARRAY)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " should be an array, but is a %s", value->object,
                         value->type->name);
    return collection_open(runtime, value, array);
}

struct error *array_item(const struct collection *array, uint64_t index, struct value *item)
{
    *item = (struct value){0};
    if (index >= array->count)
        return error_new(ERROR_BAD_DATA, "the array at 0x%" PRIx64 " has no element %" PRIu64, array->address,
                         index);
    struct place place = array->first;
    place.address += index * array->shape.element_size;
    return value_at(array->runtime, &place, item);
}
