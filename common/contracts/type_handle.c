#include "contracts/type_handle.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "image/metadata.h"

#include <inttypes.h>

#define HAS_COMPONENT_SIZE 0x80000000U

enum {
    GENERICS_MASK = 0x30,
    GENERIC_DEFINITION = 0x30,
    CATEGORY_MASK = 0xf0000,
    CATEGORY_VALUE_TYPE = 0x40000,
    CATEGORY_NULLABLE = 0x50000,
    CATEGORY_ENUM = 0x60000,
    CATEGORY_PRIMITIVE = 0x70000,
    CATEGORY_ARRAY = 0x80000,
    CATEGORY_VECTOR = 0xa0000,
    IS_COLLECTIBLE = 0x200000,
    CONTAINS_GC_POINTERS = 0x1000000,
    CONTAINS_GENERIC_VARIABLES = 0x20000000,
    TYPE_DEF_ROW_SHIFT = 8,
    TAG_CANONICAL = 0x1,
    TAG_TYPE_DESC = 0x2,
    MAX_RANK = 32,
};

static struct error *not_a_method_table(uint64_t address)
{
    return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not a MethodTable", address);
}

static struct error *read_table(struct runtime *runtime, uint64_t address, struct method_table *table)
{
    TRY(feature_require(runtime, FEATURE_TYPES));
    READER(in, runtime);
    if (address % pointer_size(&in))
        return not_a_method_table(address);
    uint32_t flags = (uint32_t)read_field(&in, address, MethodTable_MTFlags);
    *table = (struct method_table){
        .address = address,
        .canonical = address,
        .ee_class = read_field(&in, address, MethodTable_EEClassOrCanonMT),
        .parent = read_field(&in, address, MethodTable_ParentMethodTable),
        .module = read_field(&in, address, MethodTable_Module),
        .flags = flags,
        .token = make_token(TABLE_TYPE_DEF,
                            (uint32_t)read_field(&in, address, MethodTable_MTFlags2) >> TYPE_DEF_ROW_SHIFT),
        .base_size = (uint32_t)read_field(&in, address, MethodTable_BaseSize),
        .component_size = flags & HAS_COMPONENT_SIZE ? (uint16_t)flags : 0,
        .interface_count = (uint16_t)read_field(&in, address, MethodTable_NumInterfaces),
        .virtual_count = (uint16_t)read_field(&in, address, MethodTable_NumVirtuals),
        .has_gc_pointers = flags & CONTAINS_GC_POINTERS,
        .is_collectible = flags & IS_COLLECTIBLE,
        .is_open = flags & CONTAINS_GENERIC_VARIABLES,
        .is_free = address == read_variable(&in, Global_FreeObjectMethodTable),
    };
    return reader_finish(&in);
}

static struct error *read_class(struct runtime *runtime, struct method_table *table)
{
    if (table->is_free)
        return NULL;
    READER(in, runtime);
    if (table->ee_class & TAG_CANONICAL) {
        table->canonical = table->ee_class & ~(uint64_t)TAG_CANONICAL;
        table->ee_class = read_field(&in, table->canonical, MethodTable_EEClassOrCanonMT);
    }
    // All types of continuation share one class, which points back to none of them.
    table->is_continuation = !token_row(table->token) && table->ee_class &&
                             reader_has(&in, Global_ContinuationSingletonEEClass) &&
                             table->ee_class == read_variable(&in, Global_ContinuationSingletonEEClass) &&
                             table->parent == read_variable(&in, Global_ContinuationMethodTable);
    if (!in.error && !table->is_continuation &&
        (!table->ee_class ||
         (read_field(&in, table->ee_class, EEClass_MethodTable) != table->canonical && !in.error)))
        return not_a_method_table(table->address);
    table->method_count = (uint16_t)read_field(&in, table->ee_class, EEClass_NumMethods);
    return reader_finish(&in);
}

struct error *method_table_read(struct runtime *runtime, uint64_t address, struct method_table *table)
{
    TRY(read_table(runtime, address, table));
    return read_class(runtime, table);
}

// A mini dump lacks the class of a type that is only an argument. Its name needs none.
static struct error *read_for_name(struct runtime *runtime, uint64_t address, struct method_table *table)
{
    TRY(read_table(runtime, address, table));
    struct error *error = read_class(runtime, table);
    bool is_left_out = error && error->code == ERROR_UNREADABLE && token_row(table->token) &&
                       target_about(runtime->target)->scope == SCOPE_MINI;
    return is_left_out ? error_unless_fatal(error) : error;
}

struct error *method_table_derives_from(struct runtime *runtime, uint64_t address, uint64_t ancestor,
                                        bool *derives)
{
    READER(in, runtime);
    struct chain chain = {.name = "a type's list of base classes"};
    for (; address && address != ancestor; address = read_field(&in, address, MethodTable_ParentMethodTable))
        TRY(chain_step(&chain, address));
    *derives = address != 0;
    return reader_finish(&in);
}

struct error *method_table_storage(struct runtime *runtime, uint64_t address, enum element_type *element)
{
    struct method_table table = {0};
    TRY(method_table_read(runtime, address, &table));
    READER(in, runtime);
    uint32_t category = table.flags & CATEGORY_MASK;
    *element = category == CATEGORY_ENUM || category == CATEGORY_PRIMITIVE
                   ? (enum element_type)read_field(&in, table.ee_class, EEClass_InternalCorElementType)
                   : ELEMENT_VALUE_TYPE;
    return reader_finish(&in);
}

static uint32_t read_rank(struct reader *in, const struct method_table *table)
{
    if (reader_has(in, ArrayClass_Rank))
        return (uint32_t)read_field(in, table->ee_class, ArrayClass_Rank);
    // Each dimension adds a length and a lower bound to the object.
    return (uint32_t)((table->base_size - layout_value(in, Global_ArrayBaseSize)) / (2 * sizeof(uint32_t)));
}

static struct type_list read_instantiation(struct reader *in, const struct method_table *table)
{
    // There is a dictionary for each generic ancestor, and the type's own comes last.
    uint64_t dictionaries = read_field(in, table->address, MethodTable_PerInstInfo);
    uint64_t info = dictionaries - pointer_size(in);
    return (struct type_list){
        .address = read_element(in, dictionaries, read_field(in, info, GenericsDictInfo_NumDicts) - 1),
        .count = (uint32_t)read_field(in, info, GenericsDictInfo_NumTypeArgs),
    };
}

static struct error *read_from_method_table(struct runtime *runtime, uint64_t address, struct type *type)
{
    struct method_table table = {0};
    TRY(read_for_name(runtime, address, &table));
    *type = (struct type){.element = ELEMENT_CLASS,
                          .module = table.module,
                          .token = table.token,
                          .is_free = table.is_free,
                          .is_continuation = table.is_continuation};
    if (table.is_free)
        return NULL;
    READER(in, runtime);
    uint32_t category = table.flags & CATEGORY_MASK;
    if (category == CATEGORY_ARRAY || category == CATEGORY_VECTOR) {
        type->element = category == CATEGORY_ARRAY ? ELEMENT_ARRAY : ELEMENT_VECTOR;
        type->rank = category == CATEGORY_ARRAY ? read_rank(&in, &table) : 1;
        type->inner = read_field(&in, address, MethodTable_PerInstInfo);
        if (!in.error && (!type->rank || type->rank > MAX_RANK || !type->inner))
            return not_a_method_table(address);
    } else if (category == CATEGORY_PRIMITIVE) {
        type->element = (enum element_type)read_field(&in, table.ee_class, EEClass_InternalCorElementType);
    } else if (category == CATEGORY_VALUE_TYPE || category == CATEGORY_NULLABLE ||
               category == CATEGORY_ENUM) {
        type->element = ELEMENT_VALUE_TYPE;
    }
    // Strings and arrays keep their component size where other types have these flags.
    if (!(table.flags & HAS_COMPONENT_SIZE) && (table.flags & GENERICS_MASK)) {
        type->is_generic_definition = (table.flags & GENERICS_MASK) == GENERIC_DEFINITION;
        type->arguments = read_instantiation(&in, &table);
    }
    return reader_finish(&in);
}

static struct error *not_a_type_handle(uint64_t handle)
{
    return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not a type handle", handle);
}

struct error *type_read(struct runtime *runtime, uint64_t handle, struct type *type)
{
    if (!(handle & TAG_TYPE_DESC))
        return read_from_method_table(runtime, handle, type);
    TRY(feature_require(runtime, FEATURE_TYPES));
    READER(in, runtime);
    uint64_t address = handle & ~(uint64_t)TAG_TYPE_DESC;
    *type = (struct type){.element = (uint8_t)read_field(&in, address, TypeDesc_TypeAndFlags)};
    TRY(reader_finish(&in));
    switch (type->element) {
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_VALUE_TYPE: // the native form of a struct
        type->inner = read_field(&in, address, ParamTypeDesc_TypeArg);
        if (!type->inner && !in.error)
            return not_a_type_handle(handle);
        break;
    case ELEMENT_TYPE_VARIABLE:
    case ELEMENT_METHOD_VARIABLE:
        type->module = read_field(&in, address, TypeVarTypeDesc_Module);
        type->token = (uint32_t)read_field(&in, address, TypeVarTypeDesc_Token);
        break;
    case ELEMENT_FUNCTION_POINTER:
        type->arguments.address = field_address(&in, address, FnPtrTypeDesc_RetAndArgTypes);
        type->arguments.count = (uint16_t)read_field(&in, address, FnPtrTypeDesc_NumArgs) + 1;
        break;
    default:
        return not_a_type_handle(handle);
    }
    return reader_finish(&in);
}

struct error *type_list_get(struct runtime *runtime, struct type_list list, uint32_t index, uint64_t *handle)
{
    READER(in, runtime);
    *handle = read_element(&in, list.address, index);
    return reader_finish(&in);
}
