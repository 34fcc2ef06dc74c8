#include "analysis/name_search.h"

#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "contracts/method_desc.h"

#include <strings.h>

// Whether `pattern` is `name`, with or without an extension.
static bool is_same_module_name(const char *name, const char *pattern)
{
    size_t common = MIN(strlen(name), strlen(pattern));
    const char *rest = name[common] ? name + common : pattern + common;
    return strncasecmp(name, pattern, common) == 0 &&
           (!*rest || strcasecmp(rest, ".dll") == 0 || strcasecmp(rest, ".exe") == 0);
}

struct error *module_matches(struct runtime *runtime, uint64_t address, const char *pattern, bool *matches)
{
    const struct module *module;
    TRY(module_read(runtime, address, &module));
    *matches = strcmp(pattern, "*") == 0 ||
               (module->path[0] && (strcmp(module->path, pattern) == 0 ||
                                    is_same_module_name(path_base_name(module->path), pattern)));
    if (*matches)
        return NULL;
    const char *assembly;
    struct error *error = module_assembly_name(runtime, address, &assembly);
    if (error)
        return module->path[0] ? error_unless_fatal(error) : error;
    *matches = is_same_module_name(assembly, pattern);
    return NULL;
}

// Moves `*wanted` past the type's name, if it begins with that.
static bool skip_type_name(const char *type, const char **wanted)
{
    while (*type) {
        if (*type == '`' && **wanted != '`') {
            type += 1 + strspn(type + 1, "0123456789");
        } else if (*type == **wanted || (*type == '+' && **wanted == '/')) {
            type++;
            (*wanted)++;
        } else {
            return false;
        }
    }
    return true;
}

// A token leads to the thunk of a runtime-async method; its code has a MethodDesc of its own.
static struct error *add_async_body(struct runtime *runtime, struct name_match match,
                                    name_match_list *matches)
{
    struct method_desc method;
    enum async_role role;
    TRY(method_desc_read(runtime, match.address, &method));
    TRY(method_async_role(runtime, &method, &role));
    CLEANUP(vector_deinit) address_list siblings = {0};
    if (role == ASYNC_THUNK)
        TRY(method_table_own_methods(runtime, &method.table, &siblings));
    vector_foreach (sibling, &siblings) {
        TRY(method_desc_read(runtime, *sibling, &method));
        TRY(method_async_role(runtime, &method, &role));
        match.address = *sibling;
        if (method.token == match.method_token && role == ASYNC_BODY)
            TRY(vector_push(matches, match));
    }
    return NULL;
}

static struct error *add_methods(struct runtime *runtime, uint64_t module, uint32_t type, const char *name,
                                 name_match_list *matches)
{
    const struct metadata *metadata;
    TRY(module_metadata(runtime, module, &metadata));
    CLEANUP(vector_deinit) token_list methods = {0};
    TRY(metadata_type_methods(metadata, type, &methods));
    vector_foreach (token, &methods) {
        struct method_row row;
        TRY(metadata_method(metadata, *token, &row));
        if (strcmp(row.name, name) != 0)
            continue;
        struct name_match match = {.type_token = type, .method_token = *token};
        TRY(module_look_up(runtime, module, Module_MethodDefToDescMap, *token, &match.address));
        TRY(vector_push(matches, match));
        if (match.address)
            TRY(add_async_body(runtime, match, matches));
    }
    return NULL;
}

struct error *name_search(struct runtime *runtime, uint64_t module, const char *name,
                          name_match_list *matches)
{
    const struct metadata *metadata;
    TRY(module_metadata(runtime, module, &metadata));
    CLEANUP(text_deinit) struct text type_name = {0};
    for (uint32_t row = 1; row <= metadata->tables[TABLE_TYPE_DEF].count; row++) {
        struct name_match match = {.type_token = make_token(TABLE_TYPE_DEF, row)};
        type_name.length = 0;
        TRY(type_def_name_append(runtime, module, match.type_token, &type_name));
        const char *rest = name;
        if (!skip_type_name(text_string(&type_name), &rest))
            continue;
        if (*rest == '.')
            TRY(add_methods(runtime, module, match.type_token, rest + 1, matches));
        if (!*rest) {
            TRY(module_look_up(runtime, module, Module_TypeDefToMethodTableMap, match.type_token,
                               &match.address));
            TRY(vector_push(matches, match));
        }
    }
    return text_error(&type_name);
}
