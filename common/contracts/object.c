#include "contracts/object.h"

#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

struct error *object_method_table(struct runtime *runtime, uint64_t object, struct method_table *table)
{
    TRY(feature_require(runtime, FEATURE_OBJECTS));
    READER(in, runtime);
    // The GC marks objects in the low bits.
    uint64_t address =
        read_field(&in, object, Object_m_pMethTab) & ~layout_value(&in, Global_ObjectToMethodTableUnmask);
    TRY(reader_finish(&in));
    return error_context(method_table_read(runtime, address, table), "0x%" PRIx64 " is not an object",
                         object);
}

struct error *object_is_string(struct runtime *runtime, uint64_t object, bool *is_string)
{
    struct method_table table = {0};
    TRY(object_method_table(runtime, object, &table));
    READER(in, runtime);
    *is_string = table.address == read_variable(&in, Global_StringMethodTable);
    return reader_finish(&in);
}

struct error *object_string(struct runtime *runtime, uint64_t object, uint32_t limit, const char **string)
{
    *string = NULL;
    if (!object)
        return NULL;
    bool is_string = false;
    TRY(object_is_string(runtime, object, &is_string));
    if (!is_string)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not a string", object);
    READER(in, runtime);
    CLEANUP(text_deinit) struct text text = {0};
    uint64_t length = read_field(&in, object, String_m_StringLength);
    limit = MIN(limit, MAX_STRING_LENGTH);
    read_counted_utf16(&in, field_address(&in, object, String_m_FirstChar), MIN(length, limit), &text);
    text_append(&text, length > limit ? "..." : "");
    TRY(reader_finish(&in));
    *string = arena_string(&runtime->arena, text_string(&text));
    return *string ? text_error(&text) : error_no_memory();
}

struct error *object_vector(struct runtime *runtime, uint64_t object, struct vector_object *vector)
{
    struct method_table table = {0};
    struct type type;
    TRY(object_method_table(runtime, object, &table));
    TRY(type_read(runtime, table.address, &type));
    if (type.element != ELEMENT_VECTOR)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not an array", object);
    READER(in, runtime);
    *vector = (struct vector_object){object + layout_value(&in, SizeOf_Array),
                                     (uint32_t)read_field(&in, object, Array_m_NumComponents),
                                     table.component_size};
    return reader_finish(&in);
}
