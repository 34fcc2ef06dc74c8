#include "analysis/variables.h"

#include "analysis/method_name.h"
#include "analysis/source_lines.h"
#include "analysis/type_name.h"
#include "analysis/value_text.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "contracts/method_body.h"
#include "contracts/method_debug_info.h"
#include "contracts/module_pdb.h"

enum { SIGNATURE_IS_GENERIC = 0x10, SIGNATURE_HAS_THIS = 0x20, CODED_TYPE_BITS = 2, CODED_TYPE_REF = 1 };

struct lister {
    struct runtime *runtime;
    struct method_desc method;
    struct signature_scope scope;
    struct variables *variables;
};

static struct error *storage_of_handle(struct runtime *runtime, uint64_t handle, enum element_type *storage)
{
    struct type type;
    TRY(type_read(runtime, handle, &type));
    *storage = primitive_size(type.element, 1) ? type.element : ELEMENT_CLASS;
    return type.element == ELEMENT_VALUE_TYPE ? method_table_storage(runtime, handle, storage) : NULL;
}

// The module knows the type only if it has had to look it up. Otherwise it is shown as any other struct.
static struct error *storage_of_value_type(const struct lister *lister, uint32_t coded,
                                           enum element_type *storage)
{
    unsigned tag = coded % (1U << CODED_TYPE_BITS);
    uint64_t table = 0;
    if (tag <= CODED_TYPE_REF)
        TRY(module_look_up(lister->runtime, lister->scope.module,
                           tag ? Module_TypeRefToMethodTableMap : Module_TypeDefToMethodTableMap,
                           coded >> CODED_TYPE_BITS, &table));
    return table ? method_table_storage(lister->runtime, table, storage) : NULL;
}

static struct error *storage_of_variable(const struct lister *lister, struct type_list arguments,
                                         uint32_t index, enum element_type *storage)
{
    uint64_t handle;
    if (index >= arguments.count)
        return NULL;
    TRY(type_list_get(lister->runtime, arguments, index, &handle));
    return storage_of_handle(lister->runtime, handle, storage);
}

static struct error *read_storage(const struct lister *lister, struct cursor in, enum element_type *storage)
{
    *storage = ELEMENT_VALUE_TYPE;
    unsigned element = cursor_u8(&in);
    for (; element == ELEMENT_PINNED || element == ELEMENT_REQUIRED_MODIFIER ||
           element == ELEMENT_OPTIONAL_MODIFIER;
         element = cursor_u8(&in)) {
        if (element != ELEMENT_PINNED)
            cursor_compressed(&in);
    }
    switch (element) {
    case ELEMENT_VALUE_TYPE:
        return storage_of_value_type(lister, cursor_compressed(&in), storage);
    case ELEMENT_TYPE_VARIABLE:
        return storage_of_variable(lister, lister->scope.type_arguments, cursor_compressed(&in), storage);
    case ELEMENT_METHOD_VARIABLE:
        return storage_of_variable(lister, lister->scope.method_arguments, cursor_compressed(&in), storage);
    case ELEMENT_GENERIC_INSTANCE:
        *storage = cursor_u8(&in) == ELEMENT_CLASS ? ELEMENT_CLASS : ELEMENT_VALUE_TYPE;
        return NULL;
    case ELEMENT_STRING:
    case ELEMENT_CLASS:
    case ELEMENT_OBJECT:
    case ELEMENT_ARRAY:
    case ELEMENT_VECTOR:
        *storage = ELEMENT_CLASS;
        return NULL;
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
    case ELEMENT_FUNCTION_POINTER:
        *storage = ELEMENT_POINTER;
        return NULL;
    default:
        *storage = primitive_size(element, 1) ? element : ELEMENT_VALUE_TYPE;
        return NULL;
    }
}

static struct error *add(const struct lister *lister, struct variable variable, struct text *type)
{
    variable.number = (uint32_t)lister->variables->all.count;
    variable.type = arena_string(&lister->variables->strings, text_string(type));
    return variable.type && !type->failed ? vector_push(&lister->variables->all, variable)
                                          : error_no_memory();
}

static struct error *add_from_signature(const struct lister *lister, struct variable variable,
                                        struct cursor *in)
{
    CLEANUP(text_deinit) struct text type = {0};
    TRY(read_storage(lister, *in, &variable.storage));
    TRY(signature_type_append(lister->runtime, &lister->scope, in, &type));
    return add(lister, variable, &type);
}

static struct error *add_this(const struct lister *lister)
{
    CLEANUP(text_deinit) struct text type = {0};
    struct variable variable = {.is_parameter = true, .name = "this"};
    TRY(storage_of_handle(lister->runtime, lister->method.table.address, &variable.storage));
    if (variable.storage != ELEMENT_CLASS)
        variable.storage = ELEMENT_POINTER;
    TRY(type_name_append(lister->runtime, lister->method.table.address, &type));
    return add(lister, variable, &type);
}

static struct error *add_parameters(const struct lister *lister)
{
    struct cursor in = {.model = lister->runtime->model};
    TRY(method_signature(lister->runtime, &lister->method, &in.bytes));
    uint8_t convention = cursor_u8(&in);
    if (convention & SIGNATURE_IS_GENERIC)
        cursor_compressed(&in);
    uint32_t count = cursor_compressed(&in);
    CLEANUP(text_deinit) struct text result = {0};
    TRY(signature_type_append(lister->runtime, &lister->scope, &in, &result));
    if (convention & SIGNATURE_HAS_THIS)
        TRY(add_this(lister));
    const struct metadata *metadata = NULL;
    if (token_row(lister->method.token))
        TRY(module_metadata(lister->runtime, lister->scope.module, &metadata));
    for (uint32_t position = 1; position <= count; position++) {
        struct variable variable = {.is_parameter = true};
        if (metadata)
            TRY(metadata_parameter_name(metadata, lister->method.token, position, &variable.name));
        TRY(add_from_signature(lister, variable, &in));
    }
    return NULL;
}

// A slot can have several names, in separate scopes. Where the IL offset is unknown, only a sole one holds.
static struct variable name_local(const pdb_local_list *names, uint32_t index, uint32_t il_offset)
{
    struct variable variable = {0};
    size_t count = 0;
    vector_foreach (local, names) {
        if (local->index != index)
            continue;
        if (il_offset >= local->il_start && il_offset < local->il_end)
            return (struct variable){.name = local->name};
        variable.name = count++ ? NULL : local->name;
        variable.is_out_of_scope = (int32_t)il_offset >= 0;
    }
    return variable;
}

static struct error *read_names(const struct lister *lister, const struct code_block *body,
                                pdb_local_list *names, uint32_t *il_offset)
{
    struct module_pdb *pdb;
    TRY(module_pdb_find(lister->runtime, lister->scope.module, &pdb));
    if (!pdb)
        return NULL;
    TRY(module_pdb_reject(lister->runtime, pdb, pdb_locals(&pdb->tables, lister->method.token, names)));
    names->count = pdb->is_usable ? names->count : 0;
    CLEANUP(vector_deinit) il_bound_list bounds = {0};
    TRY(body_il_bounds(lister->runtime, body, &bounds));
    const struct il_bound *bound = vector_floor(&bounds, body->offset);
    *il_offset = (uint32_t)(bound ? bound->il_offset : IL_NONE);
    return NULL;
}

static struct error *add_locals(const struct lister *lister, const struct code_block *body)
{
    bool is_original;
    struct il_header header = {0};
    TRY(body_has_original_il(lister->runtime, body, &lister->method, &is_original));
    if (is_original)
        TRY(method_header_read(lister->runtime, &lister->method, &header));
    if (!header.locals_token)
        return NULL;
    const struct metadata *metadata;
    struct cursor in = {.model = lister->runtime->model};
    TRY(module_metadata(lister->runtime, lister->scope.module, &metadata));
    TRY(metadata_standalone_signature(metadata, header.locals_token, &in.bytes));
    CLEANUP(vector_deinit) pdb_local_list names = {0};
    uint32_t il_offset = 0;
    TRY(read_names(lister, body, &names, &il_offset));
    cursor_u8(&in); // the kind of signature
    uint32_t count = cursor_compressed(&in);
    for (uint32_t index = 0; index < count; index++)
        TRY(add_from_signature(lister, name_local(&names, index, il_offset), &in));
    return NULL;
}

struct error *variables_list(struct runtime *runtime, const struct code_block *body,
                             struct variables *variables)
{
    struct lister lister = {.runtime = runtime, .variables = variables};
    TRY(method_desc_read(runtime, body->method_desc, &lister.method));
    TRY(method_scope(runtime, &lister.method, &lister.scope));
    TRY(add_parameters(&lister));
    return add_locals(&lister, body);
}

void variables_deinit(struct variables *variables)
{
    vector_deinit(&variables->all);
    arena_deinit(&variables->strings);
}
