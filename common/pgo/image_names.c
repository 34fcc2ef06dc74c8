#include "pgo/image_names.h"

#include "analysis/parameter_list.h"
#include "analysis/type_name.h"
#include "analysis/type_reference.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"

#include <strings.h>

static const char core_library[] = "System.Private.CoreLib";

// Whose tokens a signature uses. The manifest is no module, and an assembly that is not loaded has no tables.
struct scope {
    const char *assembly;
    uint64_t module;
    const struct metadata *metadata;
};

void native_image_deinit(struct native_image *image)
{
    map_deinit(&image->scopes);
}

static struct error *find_assembly(const struct native_image *image, struct scope *scope)
{
    vector_foreach (module, image->modules) {
        const char *name = "";
        TRY(error_unless_fatal(module_assembly_name(image->runtime, *module, &name)));
        if (strcasecmp(name, scope->assembly) == 0) {
            scope->module = *module;
            return module_metadata(image->runtime, *module, &scope->metadata);
        }
    }
    return NULL;
}

// After the image's own module come that module's references, then the manifest, then its references.
static struct error *read_scope(const struct native_image *image, uint32_t index, struct scope *scope)
{
    const struct metadata *own = NULL;
    if (image->own_module)
        TRY(module_metadata(image->runtime, image->own_module, &own));
    if (own && !index) {
        *scope = (struct scope){.module = image->own_module, .metadata = own};
        return metadata_assembly_name(own, &scope->assembly);
    }
    uint32_t manifest_index = 1 + (own ? own->tables[TABLE_ASSEMBLY_REF].count : 0);
    if (index == manifest_index) {
        *scope = (struct scope){.assembly = "", .metadata = &image->manifest};
        return NULL;
    }
    bool is_own = own && index < manifest_index;
    uint32_t token = make_token(TABLE_ASSEMBLY_REF, token_row(is_own ? index : index - manifest_index));
    TRY(metadata_scope_name(is_own ? own : &image->manifest, token, &scope->assembly));
    return find_assembly(image, scope);
}

static struct error *get_scope(struct native_image *image, uint32_t index, struct scope *scope)
{
    struct scope *known = map_get(&image->scopes, index);
    *scope = known ? *known : (struct scope){0};
    if (known)
        return NULL;
    TRY(read_scope(image, index, scope));
    known = arena_copy(&image->runtime->arena, scope, sizeof *scope);
    return known ? map_put(&image->scopes, index, known) : error_no_memory();
}

static const char *simple_type_name(uint8_t element)
{
    return element == ELEMENT_CANON ? "__Canon" : element_type_name(element);
}

// For a TypeRef that leads to no loaded module.
static struct error *append_reference(const struct metadata *metadata, uint32_t token, unsigned depth,
                                      struct text *name, const char **assembly)
{
    uint32_t outer;
    struct type_row row;
    TRY(name_check_limits(name, depth));
    TRY(metadata_type_scope(metadata, token, &outer));
    TRY(metadata_type(metadata, token, &row));
    if (token_table(outer) == TABLE_TYPE_REF) {
        TRY(append_reference(metadata, outer, depth + 1, name, assembly));
        text_append_char(name, '+');
    } else if (token_table(outer) == TABLE_ASSEMBLY_REF) {
        TRY(metadata_scope_name(metadata, outer, assembly));
    }
    text_printf(name, "%s%s%s", row.name_space, row.name_space[0] ? "." : "", row.name);
    return NULL;
}

static struct error *append_definition(struct native_image *image, const struct native_type *type,
                                       struct text *name, const char **assembly)
{
    struct scope scope;
    TRY(get_scope(image, type->module, &scope));
    *assembly = scope.assembly;
    if (!scope.metadata) {
        text_printf(name, "<%s!0x%08x>", scope.assembly, type->token);
        return NULL;
    }
    struct type_token found = {scope.module, type->token};
    if (scope.module)
        TRY(type_reference_follow(image->runtime, &found));
    if (!scope.module || token_table(found.token) == TABLE_TYPE_REF)
        return append_reference(scope.metadata, type->token, 0, name, assembly);
    TRY(module_assembly_name(image->runtime, found.module, assembly));
    return type_def_name_append(image->runtime, found.module, found.token, name);
}

static struct error *append_type(struct native_image *image, const struct native_type *type,
                                 struct text *name, const char **assembly);

static struct error *append_arguments(struct native_image *image, struct native_types arguments,
                                      struct text *name)
{
    for (uint32_t i = 0; i < arguments.count; i++) {
        const char *assembly;
        text_append(name, i ? ",[" : "[[");
        TRY(append_type(image, &arguments.items[i], name, &assembly));
        text_printf(name, "%s%s]", assembly ? ", " : "", assembly ? assembly : "");
    }
    text_append(name, arguments.count ? "]" : "");
    return NULL;
}

static struct error *append_type(struct native_image *image, const struct native_type *type,
                                 struct text *name, const char **assembly)
{
    TRY(name_check_limits(name, 0));
    *assembly = core_library;
    if (simple_type_name(type->element)) {
        text_printf(name, "System.%s", simple_type_name(type->element));
    } else if (type->inner) {
        TRY(append_type(image, type->inner, name, assembly));
        type_suffix_append(&(struct type){.element = type->element, .rank = type->rank}, name);
    } else if (type->element == ELEMENT_FUNCTION_POINTER) {
        for (uint32_t i = 0; i < type->arguments.count; i++) {
            text_append(name, i > 1 ? ", " : "");
            TRY(append_type(image, &type->arguments.items[i], name, assembly));
            text_append(name, i ? "" : "(");
        }
        text_append_char(name, ')');
        *assembly = NULL;
    } else {
        TRY(append_definition(image, type, name, assembly));
        TRY(append_arguments(image, type->arguments, name));
    }
    return text_error(name);
}

struct error *native_type_append(struct native_image *image, const struct native_type *type,
                                 struct text *name)
{
    const char *assembly;
    return append_type(image, type, name, &assembly);
}

// A MethodDef is a token of its owner's module.
static struct error *get_method_scope(struct native_image *image, const struct native_method *method,
                                      struct scope *scope)
{
    const struct native_type *owner = method->owner;
    if (!owner || token_table(method->token) != TABLE_METHOD_DEF)
        return get_scope(image, method->module, scope);
    if (!owner->token) {
        *scope = (struct scope){.assembly = core_library};
        return find_assembly(image, scope);
    }
    return get_scope(image, token_table(owner->token) == TABLE_TYPE_DEF ? owner->module : method->module,
                     scope);
}

struct error *native_method_module(struct native_image *image, const struct native_method *method,
                                   uint64_t *module)
{
    struct scope scope;
    TRY(get_method_scope(image, method, &scope));
    *module = token_table(method->token) == TABLE_METHOD_DEF ? scope.module : 0;
    return NULL;
}

struct error *native_method_append(struct native_image *image, const struct native_method *method,
                                   struct text *name, size_t *bare_length)
{
    struct scope scope;
    TRY(get_method_scope(image, method, &scope));
    if (!scope.metadata) {
        text_printf(name, "<%s!0x%08x>", scope.assembly, method->token);
        *bare_length = name->length;
        return NULL;
    }
    struct member_row row;
    TRY(metadata_member(scope.metadata, method->token, &row));
    struct native_type owner = {.element = ELEMENT_CLASS, .module = method->module, .token = row.owner};
    TRY(native_type_append(image, method->owner ? method->owner : &owner, name));
    text_printf(name, ".%s", row.name);
    TRY(append_arguments(image, method->arguments, name));
    *bare_length = name->length;
    if (!scope.module)
        return text_error(name);
    return parameter_list_append(image->runtime, &(struct signature_scope){.module = scope.module},
                                 row.signature, name);
}
