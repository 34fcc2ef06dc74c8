#include "contracts/fields.h"

#include "base/chain.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { OFFSET_BITS = 27, IS_STATIC = 1 << 24, IS_THREAD_STATIC = 1 << 25, HAS_RVA = 1 << 26 };

static struct field read_field_desc(struct reader *in, uint64_t module, uint64_t address)
{
    uint32_t identity = (uint32_t)read_field(in, address, FieldDesc_DWord1);
    uint32_t place = (uint32_t)read_field(in, address, FieldDesc_DWord2);
    return (struct field){
        .module = module,
        .token = make_token(TABLE_FIELD, token_row(identity)),
        .offset = place % (1U << OFFSET_BITS),
        .storage = place >> OFFSET_BITS,
        .is_static = identity & IS_STATIC,
        .is_thread_static = identity & IS_THREAD_STATIC,
        .has_rva = identity & HAS_RVA,
    };
}

// A class's count of instance fields includes its parent's, but its list begins with its own.
static struct error *read_fields(struct runtime *runtime, uint64_t address, field_list *fields)
{
    struct method_table table;
    struct method_table parent = {0};
    TRY(method_table_read(runtime, address, &table));
    // Arrays, and the continuations of runtime async, have no metadata and declare nothing.
    if (table.is_free || !token_row(table.token) || (table.component_size && table.has_gc_pointers))
        return NULL;
    if (table.parent)
        TRY(method_table_read(runtime, table.parent, &parent));
    READER(in, runtime);
    uint64_t own = read_field(&in, table.ee_class, EEClass_NumInstanceFields);
    own -= MIN(own, parent.address ? read_field(&in, parent.ee_class, EEClass_NumInstanceFields) : 0);
    uint64_t count = own + read_field(&in, table.ee_class, EEClass_NumStaticFields);
    uint64_t list = read_field(&in, table.ee_class, EEClass_FieldDescList);
    for (uint64_t i = 0; i < count; i++) {
        struct field field =
            read_field_desc(&in, table.module, list + i * layout_value(&in, SizeOf_FieldDesc));
        TRY(reader_finish(&in));
        // An open generic type has not placed the fields whose sizes its parameters decide.
        bool is_outside = !field.is_static && field.offset >= table.base_size && !table.is_open;
        if (field.is_static != (i >= own) || !token_row(field.token) || is_outside)
            return error_new(ERROR_BAD_DATA, "the list of fields of the type 0x%" PRIx64 " is damaged",
                             address);
        TRY(vector_push(fields, field));
    }
    return reader_finish(&in);
}

static struct error *find_fields(struct runtime *runtime, uint64_t method_table, const field_list **result)
{
    *result = map_get(&runtime->caches[CACHE_FIELDS], method_table);
    if (*result)
        return NULL;
    CLEANUP(vector_deinit) field_list fields = {0};
    field_list kept = {0};
    TRY(read_fields(runtime, method_table, &fields));
    TRY(runtime_keep_vector(runtime, &kept, &fields));
    return runtime_remember(runtime, CACHE_FIELDS, method_table, &kept, sizeof kept, result);
}

struct error *method_table_fields(struct runtime *runtime, uint64_t method_table, const field_list **fields)
{
    TRY(feature_require(runtime, FEATURE_FIELDS));
    return find_fields(runtime, method_table, fields);
}

struct error *field_row(struct runtime *runtime, const struct field *field, struct member_row *row)
{
    const struct metadata *metadata;
    TRY(module_metadata(runtime, field->module, &metadata));
    return metadata_member(metadata, field->token, row);
}

struct error *method_table_struct_size(struct runtime *runtime, uint64_t method_table, uint32_t *size)
{
    struct method_table table;
    TRY(method_table_read(runtime, method_table, &table));
    READER(in, runtime);
    // A box has a header and a MethodTable, and is rounded up to whole words, as references are already.
    uint64_t padding = table.has_gc_pointers ? 2 * pointer_size(&in)
                                             : read_field(&in, table.ee_class, EEClass_BaseSizePadding);
    TRY(reader_finish(&in));
    if (padding < 2 * pointer_size(&in) || padding >= 3 * pointer_size(&in) || padding >= table.base_size)
        return error_new(ERROR_BAD_DATA, "the type 0x%" PRIx64 " does not have the size of a struct",
                         method_table);
    *size = table.base_size - (uint32_t)padding;
    return NULL;
}

// The base class's is taken: a derived class can reuse the name of a private field.
static struct error *find_instance_field(struct runtime *runtime, uint64_t address, const char *name,
                                         struct field *found)
{
    struct chain chain = {.name = "a type's list of base classes"};
    *found = (struct field){0};
    for (struct method_table table; address; address = table.parent) {
        const field_list *fields;
        TRY(chain_step(&chain, address));
        TRY(method_table_read(runtime, address, &table));
        TRY(find_fields(runtime, address, &fields));
        vector_foreach (field, fields) {
            struct member_row row;
            if (field->is_static)
                break;
            TRY(field_row(runtime, field, &row));
            if (strcmp(row.name, name) == 0)
                *found = *field;
        }
    }
    return found->token ? NULL : error_new(ERROR_NOT_FOUND, "an object has no field named %s", name);
}

struct error *object_reference_field(struct runtime *runtime, uint64_t object, const char *name,
                                     uint64_t *reference)
{
    TRY(feature_require(runtime, FEATURE_FIELDS));
    struct method_table table;
    struct field field;
    TRY(object_method_table(runtime, object, &table));
    TRY(find_instance_field(runtime, table.address, name, &field));
    if (field.storage != ELEMENT_CLASS)
        return error_new(ERROR_BAD_DATA, "the field %s is not a reference", name);
    READER(in, runtime);
    *reference = read_pointer(&in, object + pointer_size(&in) + field.offset);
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
    TRY(find_instance_field(runtime, string, "_stringLength", &field));
    if (pointer_size(&in) + field.offset != layout_value(&in, String_m_StringLength) ||
        field.storage != ELEMENT_I4)
        return error_new(ERROR_BAD_DATA, "the fields of System.String are not where the runtime says");
    // System.Object has no fields, so all of it is padding.
    struct method_table base;
    TRY(method_table_read(runtime, read_field(&in, string, MethodTable_ParentMethodTable), &base));
    if (reader_has(&in, EEClass_BaseSizePadding) &&
        read_field(&in, base.ee_class, EEClass_BaseSizePadding) != base.base_size && !in.error)
        return error_new(ERROR_BAD_DATA, "the padding of System.Object is not its size");
    return reader_finish(&in);
}
