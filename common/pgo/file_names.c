#include "pgo/file_names.h"

#include "analysis/type_name.h"
#include "contracts/ecma_metadata.h"
#include "image/assembly_identity.h"

static struct error *append_name(struct runtime *runtime, uint64_t handle, bool is_qualified, unsigned depth,
                                 struct text *name, uint64_t *module);

static struct error *append_qualified(struct runtime *runtime, uint64_t handle, unsigned depth,
                                      struct text *name)
{
    uint64_t module;
    const struct metadata *metadata;
    TRY(append_name(runtime, handle, true, depth, name, &module));
    if (!module)
        return NULL;
    TRY(module_metadata(runtime, module, &metadata));
    text_append(name, ", ");
    return assembly_identity_append(metadata, name);
}

// `*module` becomes the module that the type counts as defined in.
static struct error *append_name(struct runtime *runtime, uint64_t handle, bool is_qualified, unsigned depth,
                                 struct text *name, uint64_t *module)
{
    struct type type;
    TRY(name_check_limits(name, depth));
    TRY(type_read(runtime, handle, &type));
    *module = type.module;
    if (type.inner) {
        TRY(append_name(runtime, type.inner, is_qualified, depth + 1, name, module));
        type_suffix_append(&type, name);
        return NULL;
    }
    if (!type.arguments.count || type.is_generic_definition || type.element == ELEMENT_FUNCTION_POINTER)
        return type_name_append(runtime, handle, name);
    TRY(type_def_name_append(runtime, type.module, type.token, name));
    for (uint32_t i = 0; i < type.arguments.count; i++) {
        uint64_t argument;
        uint64_t its_module;
        TRY(type_list_get(runtime, type.arguments, i, &argument));
        text_append_char(name, i ? ',' : '[');
        text_append(name, is_qualified ? "[" : "");
        TRY(is_qualified ? append_qualified(runtime, argument, depth + 1, name)
                         : append_name(runtime, argument, false, depth + 1, name, &its_module));
        text_append(name, is_qualified ? "]" : "");
    }
    text_append_char(name, ']');
    return NULL;
}

struct error *file_type_name_append(struct runtime *runtime, uint64_t handle, struct text *name)
{
    return append_qualified(runtime, handle, 0, name);
}

struct error *file_target_name_append(struct runtime *runtime, const struct method_desc *method,
                                      struct text *name)
{
    TRY(method_simple_name(runtime, method, name));
    text_append(name, "|@|");
    return append_qualified(runtime, method->table.address, 0, name);
}

struct error *file_method_name_append(struct runtime *runtime, const struct method_desc *method,
                                      struct text *name)
{
    uint64_t module;
    if (method->method_class == METHOD_DYNAMIC)
        text_append(name, "dynamicClass");
    else
        TRY(append_name(runtime, method->table.address, false, 0, name, &module));
    text_append_char(name, '.');
    return method_simple_name(runtime, method, name);
}
