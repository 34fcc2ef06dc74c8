#include "memory/field_at.h"

#include "analysis/type_members.h"
#include "contracts/array_shape.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_DEPTH = 200 };

// Finds the field at `*offset`, and makes that count from the field's start. `*type` becomes NULL for none.
static struct error *enter_field(struct runtime *runtime, const struct exact_type **type, uint64_t *offset,
                                 struct text *path)
{
    const struct type_members *members;
    TRY(type_members(runtime, *type, &members));
    vector_foreach (member, &members->all) {
        if (member->field->is_static || member->field->offset > *offset)
            continue;
        uint32_t size;
        TRY(member_type(runtime, member, type));
        TRY(exact_type_size(runtime, *type, &size));
        uint64_t within = *offset - member->field->offset;
        if (within >= (uint64_t)size * MAX(members->repeat_count, 1))
            continue;
        if (members->repeat_count) {
            text_printf(path, "[%" PRIu64 "]", within / size);
        } else {
            text_append_char(path, '.');
            member_source_name_append(member->name, path);
        }
        *offset = within % size;
        return NULL;
    }
    *type = NULL;
    return NULL;
}

static bool has_fields(const struct exact_type *type)
{
    return type && type->storage == ELEMENT_VALUE_TYPE && type->layout;
}

struct error *field_at_append(struct runtime *runtime, const struct heap_object *object, uint64_t offset,
                              struct text *path)
{
    const struct exact_type *type;
    TRY(exact_type_of(runtime, object->type->method_table, &type));
    if (offset < OBJECT_WORD)
        return NULL;
    if (type->rank) {
        struct array_shape shape;
        TRY(array_shape_read(runtime, object->address, &shape));
        offset += object->address - shape.elements;
        if (offset >= (uint64_t)shape.count * shape.element_size)
            return NULL;
        array_indexes_append(&shape, (uint32_t)(offset / shape.element_size), path);
        offset %= shape.element_size;
        type = type->inner;
    } else if (object->type->component_size) {
        READER(in, runtime);
        uint64_t index = (offset - field_address(&in, 0, String_m_FirstChar)) / sizeof(uint16_t);
        if (index < read_field(&in, object->address, String_m_StringLength))
            text_printf(path, "[%" PRIu64 "]", index);
        return reader_finish(&in);
    } else {
        offset -= OBJECT_WORD;
        TRY(enter_field(runtime, &type, &offset, path));
    }
    for (unsigned depth = 0; depth < MAX_DEPTH && has_fields(type); depth++)
        TRY(enter_field(runtime, &type, &offset, path));
    return text_error(path);
}
