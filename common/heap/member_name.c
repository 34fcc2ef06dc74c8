#include "heap/member_name.h"

#include "analysis/display_name.h"
#include "analysis/type_members.h"
#include "contracts/array_shape.h"

#include <inttypes.h>

enum { MAX_DEPTH = 200 };

static struct error *append_within(struct runtime *runtime, const struct exact_type *type, uint64_t offset,
                                   unsigned depth, struct text *name, bool *is_found);

// `offset` counts from the start of a field or an element.
static struct error *append_rest(struct runtime *runtime, const struct exact_type *type, uint64_t offset,
                                 unsigned depth, struct text *name, bool *is_found)
{
    *is_found = type->storage == ELEMENT_CLASS && !offset;
    if (type->storage != ELEMENT_VALUE_TYPE || !type->layout || depth == MAX_DEPTH)
        return NULL;
    struct method_table table;
    TRY(method_table_read(runtime, type->layout, &table));
    if (!table.has_gc_pointers || offset + 2 * (uint64_t)OBJECT_WORD >= table.base_size)
        return NULL;
    return append_within(runtime, type, offset, depth + 1, name, is_found);
}

static struct error *append_member(struct runtime *runtime, const struct member *member, bool is_repeated,
                                   uint64_t offset, unsigned depth, struct text *name, bool *is_found)
{
    const struct exact_type *type = &(struct exact_type){.storage = ELEMENT_CLASS};
    if (member->field->storage == ELEMENT_VALUE_TYPE)
        TRY(member_type(runtime, member, &type));
    if (is_repeated) {
        uint32_t size;
        TRY(exact_type_size(runtime, type, &size));
        text_printf(name, "[%" PRIu64 "]", offset / size);
        offset %= size;
    } else {
        text_append_char(name, '.');
        member_source_name_append(member->name, name);
    }
    return append_rest(runtime, type, offset, depth, name, is_found);
}

// Fields of an explicit layout can overlap, so each that begins at or before the word is tried.
static struct error *append_within(struct runtime *runtime, const struct exact_type *type, uint64_t offset,
                                   unsigned depth, struct text *name, bool *is_found)
{
    const struct type_members *members;
    TRY(type_members(runtime, type, &members));
    size_t length = name->length;
    vector_foreach (member, &members->all) {
        const struct field *field = member->field;
        if (field->is_static || field->offset > offset ||
            (field->storage != ELEMENT_CLASS && field->storage != ELEMENT_VALUE_TYPE))
            continue;
        TRY(error_unless_fatal(append_member(runtime, member, members->repeat_count, offset - field->offset,
                                             depth, name, is_found)));
        if (*is_found)
            break;
        name->length = length;
    }
    return NULL;
}

struct error *member_name_append(struct runtime *runtime, const struct heap_object *object, uint64_t offset,
                                 struct text *name)
{
    const struct exact_type *type;
    bool is_found = false;
    TRY(exact_type_of(runtime, object->type->method_table, &type));
    if (type->rank) {
        struct array_shape shape;
        TRY(array_shape_read(runtime, object->address, &shape));
        uint64_t within = object->address + offset - shape.elements;
        if (within >= (uint64_t)shape.count * shape.element_size)
            return error_new(ERROR_BAD_DATA, "the array at 0x%" PRIx64 " has no element at offset %" PRIu64,
                             object->address, offset);
        array_indexes_append(&shape, (uint32_t)(within / shape.element_size), name);
        offset = within % shape.element_size;
        TRY(append_rest(runtime, type->inner, offset, 0, name, &is_found));
    } else {
        TRY(append_within(runtime, type, offset - OBJECT_WORD, 0, name, &is_found));
    }
    // A continuation of runtime async keeps its method's variables in words that no field describes.
    if (!is_found)
        text_printf(name, ".<+0x%" PRIx64 ">", offset);
    return text_error(name);
}

struct error *static_name_append(struct runtime *runtime, const struct static_reference *field,
                                 struct text *name)
{
    const char *owner;
    struct method_table table;
    struct member_row row = {0};
    TRY(error_unless_fatal(type_display_name(runtime, field->method_table, &owner)));
    TRY(method_table_read(runtime, field->method_table, &table));
    TRY(error_unless_fatal(field_row(runtime, &(struct field){table.module, field->token}, &row)));
    text_printf(name, "%s.", owner);
    if (row.name)
        member_source_name_append(row.name, name);
    else
        text_printf(name, "<field 0x%08x>", field->token);
    return text_error(name);
}
