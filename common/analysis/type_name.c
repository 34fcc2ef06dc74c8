#include "analysis/type_name.h"

#include "contracts/ecma_metadata.h"

enum { MAX_DEPTH = 200, MAX_LENGTH = 1 << 20 };

static struct error *append_type(struct runtime *runtime, uint64_t handle, struct text *name, unsigned depth,
                                 uint64_t *module);

struct error *name_check_limits(const struct text *name, unsigned depth)
{
    if (depth > MAX_DEPTH || name->length > MAX_LENGTH)
        return error_new(ERROR_BAD_DATA, "a name is nested over %d deep or is over %d bytes long", MAX_DEPTH,
                         MAX_LENGTH);
    return text_error(name);
}

static void append_escaped(struct text *name, const char *part)
{
    while (*part) {
        size_t plain = strcspn(part, ",[]&*+\\");
        text_append_bytes(name, part, plain);
        part += plain;
        if (*part) {
            text_append_char(name, '\\');
            text_append_char(name, *part++);
        }
    }
}

static struct error *append_type_def(const struct metadata *metadata, uint32_t token, struct text *name,
                                     unsigned depth)
{
    TRY(name_check_limits(name, depth));
    uint32_t enclosing;
    TRY(metadata_enclosing_type(metadata, token, &enclosing));
    if (enclosing) {
        TRY(append_type_def(metadata, enclosing, name, depth + 1));
        text_append_char(name, '+');
    }
    struct type_row row;
    TRY(metadata_type(metadata, token, &row));
    append_escaped(name, row.name_space);
    if (row.name_space[0])
        text_append_char(name, '.');
    append_escaped(name, row.name);
    return NULL;
}

struct error *type_def_name_append(struct runtime *runtime, uint64_t module, uint32_t token,
                                   struct text *name)
{
    if (!token_row(token)) {
        text_append(name, "(dynamicClass)");
        return NULL;
    }
    const struct metadata *metadata;
    TRY(module_metadata(runtime, module, &metadata));
    return append_type_def(metadata, token, name, 0);
}

static bool is_variable(const struct type *type)
{
    return type->element == ELEMENT_TYPE_VARIABLE || type->element == ELEMENT_METHOD_VARIABLE;
}

static struct error *append_argument(struct runtime *runtime, uint64_t handle, struct text *name,
                                     unsigned depth)
{
    struct type type;
    uint64_t module;
    TRY(type_read(runtime, handle, &type));
    if (is_variable(&type))
        return append_type(runtime, handle, name, depth, &module);
    text_append_char(name, '[');
    TRY(append_type(runtime, handle, name, depth, &module));
    if (module) {
        const char *assembly;
        TRY(module_assembly_name(runtime, module, &assembly));
        text_append(name, ", ");
        text_append(name, assembly);
    }
    text_append_char(name, ']');
    return NULL;
}

static struct error *append_arguments(struct runtime *runtime, struct type_list arguments, struct text *name,
                                      unsigned depth)
{
    for (uint32_t i = 0; i < arguments.count; i++) {
        uint64_t handle;
        TRY(type_list_get(runtime, arguments, i, &handle));
        text_append_char(name, i ? ',' : '[');
        TRY(append_argument(runtime, handle, name, depth + 1));
    }
    if (arguments.count)
        text_append_char(name, ']');
    return NULL;
}

static struct error *append_function_pointer(struct runtime *runtime, struct type_list types,
                                             struct text *name, unsigned depth)
{
    for (uint32_t i = 0; i < types.count; i++) {
        uint64_t handle;
        uint64_t module;
        TRY(type_list_get(runtime, types, i, &handle));
        text_append(name, i > 1 ? ", " : "");
        TRY(append_type(runtime, handle, name, depth + 1, &module));
        text_append(name, i ? "" : "(");
    }
    text_append_char(name, ')');
    return NULL;
}

void type_suffix_append(const struct type *type, struct text *name)
{
    if (type->element == ELEMENT_POINTER || type->element == ELEMENT_BY_REF) {
        text_append_char(name, type->element == ELEMENT_POINTER ? '*' : '&');
    } else if (type->rank) {
        text_append(name, type->element == ELEMENT_ARRAY && type->rank == 1 ? "[*" : "[");
        for (uint32_t i = 1; i < type->rank; i++)
            text_append_char(name, ',');
        text_append_char(name, ']');
    }
}

// `*module` becomes the module that the type counts as defined in.
static struct error *append_type(struct runtime *runtime, uint64_t handle, struct text *name, unsigned depth,
                                 uint64_t *module)
{
    TRY(name_check_limits(name, depth));
    struct type type;
    TRY(type_read(runtime, handle, &type));
    *module = type.module;
    if (type.is_free) {
        text_append(name, "Free");
    } else if (type.inner) {
        TRY(append_type(runtime, type.inner, name, depth + 1, module));
        type_suffix_append(&type, name);
    } else if (type.element == ELEMENT_FUNCTION_POINTER) {
        TRY(append_function_pointer(runtime, type.arguments, name, depth));
    } else if (is_variable(&type)) {
        const struct metadata *metadata;
        struct generic_parameter_row variable;
        TRY(module_metadata(runtime, type.module, &metadata));
        TRY(metadata_generic_parameter(metadata, type.token, &variable));
        append_escaped(name, variable.name);
    } else {
        TRY(type_def_name_append(runtime, type.module, type.token, name));
        if (!type.is_generic_definition)
            TRY(append_arguments(runtime, type.arguments, name, depth));
    }
    return text_error(name);
}

struct error *type_name_append(struct runtime *runtime, uint64_t handle, struct text *name)
{
    uint64_t module;
    return append_type(runtime, handle, name, 0, &module);
}

struct error *type_arguments_append(struct runtime *runtime, struct type_list arguments, struct text *name)
{
    return append_arguments(runtime, arguments, name, 0);
}
