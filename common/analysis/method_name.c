#include "analysis/method_name.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"

#include <inttypes.h>

struct error *method_scope(struct runtime *runtime, const struct method_desc *method,
                           struct signature_scope *scope)
{
    *scope = (struct signature_scope){.module = method->table.module};
    if (method->method_class != METHOD_DYNAMIC) {
        struct type type;
        TRY(type_read(runtime, method->table.address, &type));
        scope->type_arguments = type.arguments;
        scope->element_type = type.inner;
    }
    return method_instantiation(runtime, method, &scope->method_arguments);
}

static struct error *append_owner(struct runtime *runtime, uint64_t method_table, struct text *name)
{
    const char *owner = map_get(&runtime->caches[CACHE_OWNER_NAMES], method_table);
    if (!owner) {
        CLEANUP(text_deinit) struct text text = {0};
        TRY(type_name_append(runtime, method_table, &text));
        TRY(runtime_remember(runtime, CACHE_OWNER_NAMES, method_table, text_string(&text), text.length + 1,
                             &owner));
    }
    text_append(name, owner);
    return NULL;
}

static struct error *append_name(struct runtime *runtime, const struct method_desc *method,
                                 bool with_parameters, struct text *name)
{
    struct signature_scope scope;
    TRY(method_scope(runtime, method, &scope));
    if (method->method_class == METHOD_DYNAMIC)
        text_append(name, method->is_il_stub ? "ILStubClass" : "DynamicClass");
    else
        TRY(append_owner(runtime, method->table.address, name));
    text_append_char(name, '.');
    TRY(method_simple_name(runtime, method, name));
    TRY(type_arguments_append(runtime, scope.method_arguments, name));
    if (!with_parameters)
        return text_error(name);
    struct span signature;
    TRY(method_signature(runtime, method, &signature));
    return parameter_list_append(runtime, &scope, signature, name);
}

static const char *stand_in(struct runtime *runtime, const struct method_desc *method)
{
    CLEANUP(text_deinit) struct text name = {0};
    const char *module = NULL;
    if (token_row(method->token))
        error_destroy(module_name(runtime, method->table.module, &module));
    if (module)
        text_printf(&name, "<%s!0x%08x>", module, method->token);
    else
        text_printf(&name, "<MethodDesc 0x%" PRIx64 ">", method->address);
    const char *kept = arena_string(&runtime->arena, text_string(&name));
    return kept && !name.failed ? kept : "<unknown>";
}

struct error *method_name(struct runtime *runtime, const struct method_desc *method, const char **result)
{
    *result = map_get(&runtime->caches[CACHE_METHOD_NAMES], method->address);
    if (*result)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    struct error *error = append_name(runtime, method, true, &name);
    if (error) {
        *result = stand_in(runtime, method);
        return error;
    }
    return runtime_remember(runtime, CACHE_METHOD_NAMES, method->address, text_string(&name), name.length + 1,
                            result);
}

struct error *method_bare_name_append(struct runtime *runtime, const struct method_desc *method,
                                      struct text *name)
{
    size_t start = name->length;
    struct error *error = append_name(runtime, method, false, name);
    if (error) {
        name->length = start;
        text_append(name, stand_in(runtime, method));
    }
    return error;
}

struct error *method_open_name_append(struct runtime *runtime, const struct method_desc *method,
                                      struct text *name)
{
    CLEANUP(text_deinit) struct text whole = {0};
    TRY(method_bare_name_append(runtime, method, &whole));
    unsigned depth = 0;
    for (const char *next = text_string(&whole); *next; next++) {
        if (next[0] == '[' && (depth || next[1] == '['))
            depth++;
        else if (!depth)
            text_append_char(name, *next);
        else if (*next == ']')
            depth--;
    }
    return text_error(name);
}
