#include "contracts/fields.h"

#include "base/chain.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

enum { OFFSET_BITS = 27, FIELD_NAME_COLUMN = 1 };

struct field {
    bool is_found;
    uint64_t offset; // from the object's start
    enum element_type element;
};

// A class's count of instance fields includes its parent's, but its list begins with its own.
static struct error *find_own(struct runtime *runtime, const struct method_table *table,
                              const struct method_table *parent, const char *name, struct field *field)
{
    READER(in, runtime);
    uint64_t count = read_field(&in, table->ee_class, EEClass_NumInstanceFields);
    count -= MIN(count, parent->address ? read_field(&in, parent->ee_class, EEClass_NumInstanceFields) : 0);
    uint64_t entry = read_field(&in, table->ee_class, EEClass_FieldDescList);
    for (; count-- && !field->is_found; entry += layout_value(&in, SizeOf_FieldDesc)) {
        uint32_t token =
            make_token(TABLE_FIELD, token_row((uint32_t)read_field(&in, entry, FieldDesc_DWord1)));
        uint64_t place = read_field(&in, entry, FieldDesc_DWord2);
        TRY(reader_finish(&in));
        const struct metadata *metadata;
        const char *own_name;
        TRY(module_metadata(runtime, table->module, &metadata));
        TRY(metadata_string(metadata, token, FIELD_NAME_COLUMN, &own_name));
        if (strcmp(own_name, name) == 0)
            *field =
                (struct field){true, pointer_size(&in) + place % (1U << OFFSET_BITS), place >> OFFSET_BITS};
    }
    return reader_finish(&in);
}

// The base class is searched first: a derived class can reuse the name of a private field.
static struct error *find_field(struct runtime *runtime, uint64_t address, const char *name,
                                struct field *field)
{
    struct chain chain = {.name = "a type's list of base classes"};
    struct method_table table;
    TRY(method_table_read(runtime, address, &table));
    *field = (struct field){0};
    while (table.parent) {
        struct method_table parent;
        struct field own = {0};
        TRY(chain_step(&chain, table.address));
        TRY(method_table_read(runtime, table.parent, &parent));
        TRY(find_own(runtime, &table, &parent, name, &own));
        *field = own.is_found ? own : *field;
        table = parent;
    }
    return field->is_found ? NULL : error_new(ERROR_NOT_FOUND, "an object has no field named %s", name);
}

struct error *object_reference_field(struct runtime *runtime, uint64_t object, const char *name,
                                     uint64_t *reference)
{
    TRY(feature_require(runtime, FEATURE_FIELDS));
    struct method_table table;
    struct field field;
    TRY(object_method_table(runtime, object, &table));
    TRY(find_field(runtime, table.address, name, &field));
    if (field.element != ELEMENT_CLASS)
        return error_new(ERROR_BAD_DATA, "the field %s is not a reference", name);
    READER(in, runtime);
    *reference = read_pointer(&in, object + field.offset);
    return reader_finish(&in);
}

// The runtime publishes where a string's length is, so that field tests the supplement.
struct error *fields_check(struct runtime *runtime)
{
    if (!layout_uses_supplement(&runtime->layout, FEATURE_FIELDS))
        return NULL;
    READER(in, runtime);
    uint64_t string = read_variable(&in, Global_StringMethodTable);
    TRY(reader_finish(&in));
    struct field field;
    TRY(find_field(runtime, string, "_stringLength", &field));
    if (field.offset != layout_value(&in, String_m_StringLength) || field.element != ELEMENT_I4)
        return error_new(ERROR_BAD_DATA, "the fields of System.String are not where the runtime says");
    return NULL;
}
