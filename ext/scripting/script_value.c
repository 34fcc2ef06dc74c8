#include "scripting/script_value.h"

#include "analysis/property_field.h"
#include "base/cleanup.h"
#include "commands/object_operand.h"
#include "contracts/feature_checks.h"
#include "damage_report.h"
#include "heap/object_type.h"
#include "heap/value_path.h"

void script_value_deinit(struct script_value *result)
{
    text_deinit(&result->text);
    characters_deinit(&result->characters);
}

struct error *script_value_read(struct runtime *runtime, const struct value *stored, bool takes_builder,
                                struct script_value *result)
{
    const struct value *value = &result->value;
    result->value = *stored;
    TRY(value_unwrap(runtime, &result->value));
    result->has_characters = takes_builder ? value_has_characters(value) : value->kind == VALUE_STRING;
    if (result->has_characters)
        return characters_read(runtime, value, 0, UINT64_MAX, &result->characters);
    if (value->kind != VALUE_POINTER && (value->kind != VALUE_PRIMITIVE || value->type->is_enum))
        return scalar_append(runtime, value, &result->text, &result->scalar);
    result->scalar = value->kind == VALUE_POINTER        ? SCALAR_POINTER
                     : value_is_integer(value)           ? SCALAR_INTEGER
                     : value->storage == ELEMENT_BOOLEAN ? SCALAR_BOOLEAN
                     : value->storage == ELEMENT_CHAR    ? SCALAR_CHAR
                                                         : SCALAR_REAL;
    return NULL;
}

static void append_qualified_name(const struct member *member, struct text *name)
{
    text_printf(name, "%s.%s", member->owner->name, member->name);
}

struct error *script_field_names(struct runtime *runtime, const struct exact_type *type, struct text *names)
{
    const struct type_members *members;
    if (type->damage)
        return error_copy(type->damage);
    TRY(type_members(runtime, type, &members));
    vector_foreach (member, &members->all) {
        if (member->field->is_static)
            continue;
        size_t start = names->length;
        const struct member *meant = NULL;
        member_source_name_append(member->name, names);
        TRY(text_error(names));
        TRY(error_unless_fatal(member_by_source_name(runtime, type, text_string(names) + start, &meant)));
        if (meant != member) {
            names->length = start;
            append_qualified_name(member, names);
        }
        text_append_char(names, '\0');
    }
    return text_error(names);
}

static struct error *find_qualified(struct runtime *runtime, const struct exact_type *type, const char *name,
                                    const struct member **found)
{
    const struct type_members *members;
    CLEANUP(text_deinit) struct text qualified = {0};
    TRY(type_members(runtime, type, &members));
    vector_foreach (member, &members->all) {
        qualified.length = 0;
        append_qualified_name(member, &qualified);
        *found = strcmp(text_string(&qualified), name) == 0 ? member : *found;
    }
    return text_error(&qualified);
}

struct error *script_field_find(struct runtime *runtime, const struct exact_type *type, const char *name,
                                const struct member **member)
{
    *member = NULL;
    if (strchr(name, '.'))
        TRY(find_qualified(runtime, type, name, member));
    CLEANUP(error_cleanup)
    struct error *error = *member ? NULL : member_by_source_name(runtime, type, name, member);
    if (error)
        error = damage_check_still_there(runtime->target, error);
    if (error)
        return type->damage && error->code == ERROR_NOT_FOUND ? error_copy(type->damage) : TAKE(error);
    if ((*member)->field->is_static)
        return error_new(ERROR_NOT_FOUND, "%s is a static. Read it with the session's static(\"%s.%s\")",
                         name, (*member)->owner->name, name);
    return NULL;
}

struct error *script_field_read(struct runtime *runtime, const struct value *owner,
                                const struct member *member, struct value *value)
{
    struct place place;
    TRY(member_place(runtime, owner, member, &place));
    return value_at(runtime, &place, value);
}

struct error *script_static_read(struct session *session, const char *path, struct value *value)
{
    struct managed_thread thread;
    TRY(feature_require(session->runtime, FEATURE_FIELDS));
    TRY(current_thread_find(session, session->runtime, &thread));
    return static_path_follow(session->runtime, &thread, path, value);
}

struct error *script_value_size(struct runtime *runtime, const struct value *value, uint64_t *size)
{
    struct heap_object object = {0};
    uint32_t inner_size = 0;
    TRY(value->object ? heap_object_read(runtime, value->object, &object)
                      : exact_type_size(runtime, value->type, &inner_size));
    *size = value->object ? object.size : inner_size;
    return NULL;
}
