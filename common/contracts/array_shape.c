#include "contracts/array_shape.h"

#include "contracts/object.h"
#include "contracts/reader.h"

#include <inttypes.h>

struct error *array_shape_read(struct runtime *runtime, uint64_t object, struct array_shape *shape)
{
    struct method_table table = {0};
    struct type type;
    TRY(object_method_table(runtime, object, &table));
    TRY(type_read(runtime, table.address, &type));
    if (!type.rank)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not an array", object);
    READER(in, runtime);
    *shape = (struct array_shape){
        .elements = object + table.base_size - pointer_size(&in), // the size counts the header word
        .element_size = table.component_size,
        .count = (uint32_t)read_field(&in, object, Array_m_NumComponents),
        .rank = type.rank,
    };
    shape->lengths[0] = shape->count;
    uint64_t product = type.element == ELEMENT_ARRAY ? 1 : shape->count;
    uint64_t bounds = object + layout_value(&in, SizeOf_Array);
    for (uint64_t i = 0; type.element == ELEMENT_ARRAY && i < type.rank; i++) {
        shape->lengths[i] = (uint32_t)read_uint(&in, bounds + i * sizeof(int32_t), sizeof(int32_t));
        shape->lower_bounds[i] =
            (int32_t)read_uint(&in, bounds + (type.rank + i) * sizeof(int32_t), sizeof(int32_t));
        product = MIN(product * shape->lengths[i], (uint64_t)UINT32_MAX + 1);
    }
    TRY(reader_finish(&in));
    if (product != shape->count || (type.rank == 1 && shape->count > INT32_MAX))
        return error_new(ERROR_BAD_DATA, "the length of the array at 0x%" PRIx64 " is damaged", object);
    return NULL;
}

void array_indexes(const struct array_shape *shape, uint32_t position, int64_t indexes[MAX_ARRAY_RANK])
{
    for (uint32_t i = shape->rank; i--;) {
        uint32_t length = MAX(shape->lengths[i], 1);
        indexes[i] = (int64_t)shape->lower_bounds[i] + position % length;
        position /= length;
    }
}

void array_indexes_append(const struct array_shape *shape, uint32_t position, struct text *text)
{
    int64_t indexes[MAX_ARRAY_RANK];
    array_indexes(shape, position, indexes);
    for (uint32_t i = 0; i < shape->rank; i++)
        text_printf(text, "%c%" PRId64, i ? ',' : '[', indexes[i]);
    text_append_char(text, ']');
}
