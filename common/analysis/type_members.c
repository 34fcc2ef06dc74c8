#include "analysis/type_members.h"

#include "analysis/value_text.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "image/metadata_search.h"

#include <stdio.h>

static struct error *add_own(struct runtime *runtime, const struct exact_type *owner,
                             struct type_members *members)
{
    const field_list *fields;
    TRY(method_table_fields(runtime, owner->layout, &fields));
    vector_foreach (field, fields) {
        struct member_row row = {0};
        TRY(error_unless_fatal(field_row(runtime, field, &row)));
        if (!row.name) {
            char stand_in[sizeof "<field 0x04000001>"];
            snprintf(stand_in, sizeof stand_in, "<field 0x%08x>", field->token);
            row.name = arena_string(&runtime->arena, stand_in);
        }
        TRY(row.name ? vector_push(&members->all, (struct member){field, owner, row.name})
                     : error_no_memory());
    }
    return NULL;
}

static struct error *count_repeats(struct runtime *runtime, const struct exact_type *type,
                                   struct type_members *members)
{
    static const struct type_row inline_array = {"System.Runtime.CompilerServices", "InlineArrayAttribute"};
    const struct member *only = NULL;
    vector_foreach (member, &members->all) {
        if (!member->field->is_static && only)
            return NULL;
        only = member->field->is_static ? only : member;
    }
    if (!only || type->element != ELEMENT_VALUE_TYPE || type->damage)
        return NULL;
    const struct metadata *metadata;
    struct cursor length = {0};
    TRY(module_metadata(runtime, type->module, &metadata));
    TRY(metadata_type_attribute(metadata, type->token, inline_array, &length.bytes));
    members->repeat_count = cursor_u32(&length);
    size_t item_size = primitive_size(only->field->storage, runtime->model.pointer_size);
    if (item_size && strcmp(only->name, "FixedElementField") == 0 && strstr(type->name, ">e__FixedBuffer")) {
        TRY(metadata_type_size(metadata, type->token, &members->repeat_count));
        members->repeat_count /= (uint32_t)item_size;
    }
    return NULL;
}

static void members_deinit(struct type_members *members)
{
    vector_deinit(&members->all);
}

struct error *type_members(struct runtime *runtime, const struct exact_type *type,
                           const struct type_members **result)
{
    *result = type->members;
    if (*result)
        return NULL;
    if (!type->layout)
        return error_new(ERROR_NOT_FOUND, "the runtime has not laid out %s", type->name);
    struct chain chain = {.name = "a type's list of base classes"};
    CLEANUP(vector_deinit) VECTOR(const struct exact_type *) line = {0};
    for (const struct exact_type *next = type; next;) {
        TRY(chain_step(&chain, next->layout));
        TRY(vector_push(&line, next));
        TRY(exact_type_parent(runtime, next, &next));
    }
    CLEANUP(members_deinit) struct type_members members = {0};
    while (line.count)
        TRY(add_own(runtime, line.items[--line.count], &members));
    TRY(count_repeats(runtime, type, &members));
    struct type_members *kept = arena_alloc(&runtime->arena, sizeof *kept);
    if (!kept)
        return error_no_memory();
    kept->repeat_count = members.repeat_count;
    TRY(runtime_keep_vector(runtime, &kept->all, &members.all));
    *result = ((struct exact_type *)type)->members = kept;
    return NULL;
}

struct error *member_type(struct runtime *runtime, const struct member *member,
                          const struct exact_type **type)
{
    *type = member->type;
    if (*type)
        return NULL;
    struct member_row row;
    const struct exact_type *found;
    TRY(field_row(runtime, member->field, &row));
    TRY(error_context(exact_type_of_field(runtime, member->owner, row.signature, &found),
                      "cannot find the type of %s.%s", member->owner->name, member->name));
    *type = ((struct member *)member)->type = found;
    return NULL;
}

const struct member *member_find(const struct type_members *members, const char *name, bool is_static)
{
    vector_foreach (member, &members->all) {
        if (member->field->is_static == is_static && strcmp(member->name, name) == 0)
            return member;
    }
    return NULL;
}

void member_source_name_append(const char *name, struct text *text)
{
    const char *end = name[0] == '<' ? strrchr(name, '>') : NULL;
    if (end && end > name + 1 &&
        (strcmp(end, ">k__BackingField") == 0 || strcmp(end, ">i__Field") == 0 || strcmp(end, ">P") == 0))
        text_append_bytes(text, name + 1, (size_t)(end - name - 1));
    else
        text_append(text, name);
}

struct error *exact_type_size(struct runtime *runtime, const struct exact_type *type, uint32_t *size)
{
    *size = (uint32_t)primitive_size(type->storage, runtime->model.pointer_size);
    if (type->storage != ELEMENT_VALUE_TYPE) {
        *size = *size ? *size : runtime->model.pointer_size;
        return NULL;
    }
    if (!type->layout)
        return error_new(ERROR_NOT_FOUND, "the runtime has not laid out %s", type->name);
    return method_table_struct_size(runtime, type->layout, size);
}
