#include "analysis/type_reference.h"

#include "contracts/ecma_metadata.h"
#include "contracts/loader.h"
#include "contracts/reader.h"
#include "contracts/type_handle.h"
#include "image/metadata_search.h"

#include <strings.h>

enum { MAX_STEPS = 64 };

// Gives zero unless the runtime has bound the reference, or only one loaded assembly has the name.
static struct error *find_assembly(struct runtime *runtime, uint64_t from, uint32_t token, uint64_t *found)
{
    TRY(module_look_up(runtime, from, Module_ManifestModuleReferencesMap, token, found));
    if (*found)
        return NULL;
    const struct metadata *metadata;
    const char *wanted;
    CLEANUP(vector_deinit) address_list modules = {0};
    TRY(module_metadata(runtime, from, &metadata));
    TRY(metadata_scope_name(metadata, token, &wanted));
    TRY(modules_list(runtime, &modules));
    size_t count = 0;
    vector_foreach (module, &modules) {
        const char *name = "";
        TRY(error_unless_fatal(module_assembly_name(runtime, *module, &name)));
        if (strcasecmp(name, wanted) == 0)
            *found = count++ ? 0 : *module;
    }
    return NULL;
}

static struct error *find_outermost(struct runtime *runtime, uint64_t module, uint32_t assembly,
                                    struct type_row name, struct type_token *found)
{
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        if (token_table(assembly) == TABLE_ASSEMBLY_REF)
            TRY(find_assembly(runtime, module, assembly, &module));
        if (!module)
            return NULL;
        const struct metadata *metadata;
        found->module = module;
        TRY(module_metadata(runtime, module, &metadata));
        TRY(metadata_find_type(metadata, name, 0, &found->token));
        if (found->token)
            return NULL;
        TRY(metadata_find_forwarder(metadata, name, &assembly));
        if (!assembly)
            return NULL;
    }
    return NULL;
}

static struct error *find_by_name(struct runtime *runtime, struct type_token reference, unsigned depth,
                                  struct type_token *found)
{
    const struct metadata *metadata;
    struct type_row name;
    uint32_t scope;
    TRY(module_metadata(runtime, reference.module, &metadata));
    TRY(metadata_type(metadata, reference.token, &name));
    TRY(metadata_type_scope(metadata, reference.token, &scope));
    if (token_table(scope) != TABLE_TYPE_REF)
        return find_outermost(runtime, reference.module, scope, name, found);
    if (depth == MAX_STEPS)
        return error_new(ERROR_BAD_DATA, "the metadata nests a type in itself");
    TRY(find_by_name(runtime, (struct type_token){reference.module, scope}, depth + 1, found));
    if (!found->token)
        return NULL;
    TRY(module_metadata(runtime, found->module, &metadata));
    return metadata_find_type(metadata, name, found->token, &found->token);
}

struct error *type_reference_follow(struct runtime *runtime, struct type_token *type)
{
    if (token_table(type->token) != TABLE_TYPE_REF)
        return NULL;
    uint64_t handle;
    struct type_token found = {0};
    // The runtime fills this map only with the references that it has had to follow itself.
    TRY(module_look_up(runtime, type->module, Module_TypeRefToMethodTableMap, type->token, &handle));
    if (handle) {
        struct method_table table;
        TRY(method_table_read(runtime, handle, &table));
        found = (struct type_token){table.module, table.token};
    } else {
        TRY(find_by_name(runtime, *type, 0, &found));
    }
    if (found.token)
        *type = found;
    return NULL;
}

struct error *system_type_find(struct runtime *runtime, const char *name, struct type_token *type,
                               uint64_t *handle)
{
    READER(in, runtime);
    const struct metadata *metadata;
    type->module = read_field(&in, read_variable(&in, Global_StringMethodTable), MethodTable_Module);
    TRY(reader_finish(&in));
    TRY(module_metadata(runtime, type->module, &metadata));
    TRY(metadata_find_type(metadata, (struct type_row){"System", name}, 0, &type->token));
    if (!type->token)
        return error_new(ERROR_BAD_DATA, "the core library has no System.%s", name);
    return module_look_up(runtime, type->module, Module_TypeDefToMethodTableMap, type->token, handle);
}
