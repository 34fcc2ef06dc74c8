#include "heap/value.h"

#include "analysis/type_search.h"
#include "analysis/value_text.h"
#include "contracts/feature_checks.h"
#include "contracts/gc_heap.h"
#include "contracts/reader.h"
#include "contracts/statics.h"
#include "heap/object_type.h"

#include <inttypes.h>

// A damaged length would otherwise pass the neighbours off as elements.
static struct error *check_length(struct runtime *runtime, const struct heap_object *object)
{
    const struct gc_heap *heap = NULL;
    TRY(error_unless_fatal(gc_heap_read(runtime, &heap)));
    const struct heap_range *range =
        heap && !heap->is_collecting ? gc_heap_range_of(heap, object->address) : NULL;
    if (range && object->size > range->end - object->address)
        return error_new(ERROR_BAD_DATA,
                         "the object at 0x%" PRIx64 " is damaged: it is longer than the room that it has",
                         object->address);
    return NULL;
}

static struct error *read_inline(struct runtime *runtime, const struct place *place, struct value *value)
{
    size_t size = primitive_size(place->storage, runtime->model.pointer_size);
    *value = (struct value){size ? VALUE_PRIMITIVE : VALUE_POINTER, place->storage, place->type,
                            .data = place->address, .is_in_image = place->is_in_image};
    if (place->storage == ELEMENT_VALUE_TYPE) {
        value->kind = VALUE_STRUCT;
        return NULL;
    }
    READER(in, runtime);
    size = size ? size : pointer_size(&in);
    value->bits =
        place->is_in_image ? read_constant(&in, place->address, size) : read_uint(&in, place->address, size);
    return reader_finish(&in);
}

struct error *value_of_object(struct runtime *runtime, uint64_t address, struct value *value)
{
    *value = (struct value){.object = address, .data = address ? address + OBJECT_WORD : 0};
    TRY(feature_require(runtime, FEATURE_FIELDS));
    if (!address)
        return NULL;
    struct heap_object object;
    if (address % OBJECT_WORD)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not an object: it is not aligned", address);
    TRY(heap_object_read(runtime, address, &object));
    if (object.type->is_free)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is free space, not an object", address);
    if (object.type->component_size)
        TRY(check_length(runtime, &object));
    const struct exact_type *type;
    TRY(exact_type_of(runtime, object.type->method_table, &type));
    value->type = type;
    value->kind = type->rank ? VALUE_ARRAY : object.type->component_size ? VALUE_STRING : VALUE_CLASS;
    if (type->storage == ELEMENT_CLASS)
        return NULL;
    struct error *error = read_inline(runtime, &(struct place){value->data, type->storage, type}, value);
    value->object = address;
    return error;
}

struct error *value_at(struct runtime *runtime, const struct place *place, struct value *value)
{
    if (place->storage != ELEMENT_CLASS)
        return read_inline(runtime, place, value);
    *value = (struct value){.type = place->type};
    READER(in, runtime);
    uint64_t reference = read_pointer(&in, place->address);
    return reference ? value_of_object(runtime, reference, value) : reader_finish(&in);
}

// A reference can be followed without its declared type, so only other fields need the metadata.
static struct error *describe(struct runtime *runtime, const struct member *member, struct place *place)
{
    *place = (struct place){.storage = member->field->storage, .is_in_image = member->field->has_rva};
    struct error *error = member_type(runtime, member, &place->type);
    return place->storage == ELEMENT_CLASS ? error_unless_fatal(error) : error;
}

struct error *member_place(struct runtime *runtime, const struct value *owner, const struct member *member,
                           struct place *place)
{
    TRY(describe(runtime, member, place));
    place->address = owner->data + member->field->offset;
    place->is_in_image = owner->is_in_image;
    return NULL;
}

struct error *static_place(struct runtime *runtime, const struct member *member,
                           const struct managed_thread *thread, struct place *place)
{
    TRY(describe(runtime, member, place));
    // The instantiation that stands in for one that is not loaded has none of its statics.
    if (member->owner->handle || member->field->has_rva)
        TRY(static_slot(runtime, member->owner->handle, member->field, thread, &place->address));
    if (place->storage != ELEMENT_VALUE_TYPE || place->is_in_image || !place->address)
        return NULL;
    struct value box;
    TRY(value_at(runtime, &(struct place){place->address, ELEMENT_CLASS}, &box));
    if (box.type && box.type->storage == ELEMENT_CLASS)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not the box of the static %s", box.object,
                         member->name);
    place->address = box.data;
    place->type = box.object ? box.type : place->type;
    return NULL;
}

static struct error *find_member(struct runtime *runtime, const struct exact_type *type, const char *name,
                                 bool is_static, const struct member **member)
{
    const struct type_members *members;
    TRY(type_members(runtime, type, &members));
    *member = member_find(members, name, is_static);
    if (!*member && type->damage)
        return error_copy(type->damage);
    return *member ? NULL
                   : error_new(ERROR_NOT_FOUND, "%s has no %s field named %s", type->name,
                               is_static ? "static" : "instance", name);
}

struct error *field_place(struct runtime *runtime, const struct value *owner, const char *name,
                          struct place *place)
{
    if (owner->kind == VALUE_NULL)
        return error_new(ERROR_BAD_DATA, "the object that should have the field %s is null", name);
    const struct member *member;
    TRY(find_member(runtime, owner->type, name, false, &member));
    return member_place(runtime, owner, member, place);
}

struct error *value_field(struct runtime *runtime, const struct value *owner, const char *name,
                          struct value *value)
{
    struct place place = {0};
    TRY(field_place(runtime, owner, name, &place));
    return value_at(runtime, &place, value);
}

struct error *value_integer_field(struct runtime *runtime, const struct value *owner, const char *name,
                                  int64_t *number)
{
    struct value field;
    TRY(value_field(runtime, owner, name, &field));
    if ((field.kind != VALUE_PRIMITIVE && field.kind != VALUE_POINTER) || field.storage == ELEMENT_R4 ||
        field.storage == ELEMENT_R8)
        return error_new(ERROR_BAD_DATA, "the field %s of %s is not an integer", name, owner->type->name);
    *number = value_integer(&field);
    return NULL;
}

struct error *value_unwrap(struct runtime *runtime, struct value *value)
{
    if (value->kind != VALUE_STRUCT || !exact_type_is(value->type, "System.Nullable`1"))
        return NULL;
    int64_t has_value = 0;
    struct value nullable = *value;
    TRY(value_integer_field(runtime, &nullable, "hasValue", &has_value));
    *value = (struct value){.type = nullable.type};
    return has_value ? value_field(runtime, &nullable, "value", value) : NULL;
}

bool value_is_signed(const struct value *value)
{
    enum element_type storage = value->storage;
    return storage == ELEMENT_I1 || storage == ELEMENT_I2 || storage == ELEMENT_I4 || storage == ELEMENT_I8 ||
           storage == ELEMENT_NATIVE_INT;
}

bool value_is_integer(const struct value *value)
{
    return value->kind == VALUE_PRIMITIVE &&
           ((value->storage >= ELEMENT_I1 && value->storage <= ELEMENT_U8) ||
            value->storage == ELEMENT_NATIVE_INT || value->storage == ELEMENT_NATIVE_UINT);
}

int64_t value_integer(const struct value *value)
{
    switch (value->storage) {
    case ELEMENT_I1:
        return (int8_t)value->bits;
    case ELEMENT_I2:
        return (int16_t)value->bits;
    case ELEMENT_I4:
        return (int32_t)value->bits;
    default:
        return (int64_t)value->bits;
    }
}
