#include "contracts/loader.h"

#include "base/chain.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "image/metadata.h"

#include <inttypes.h>

enum { MODULE_REFLECTION_EMIT = 0x40, LAYOUT_MAPPED = 0x1, FOUND_IN_BUNDLE = 1, LEVEL_LOADED = 4 };
enum { MAX_ASSEMBLIES = 1 << 22 };

static void read_image_layout(struct reader *in, struct module *module)
{
    uint64_t image = read_field(in, read_field(in, module->address, Module_PEAssembly), PEAssembly_PEImage);
    uint64_t layout = image ? read_field(in, image, PEImage_LoadedImageLayout) : 0;
    if (!layout)
        return;
    module->size = (uint32_t)read_field(in, layout, PEImageLayout_Size);
    module->is_mapped = read_field(in, layout, PEImageLayout_Flags) & LAYOUT_MAPPED;
    module->is_bundled = reader_has(in, PEImage_ProbeExtensionResult) &&
                         read_field(in, field_address(in, image, PEImage_ProbeExtensionResult),
                                    ProbeExtensionResult_Type) == FOUND_IN_BUNDLE;
}

struct error *module_read(struct runtime *runtime, uint64_t address, const struct module **result)
{
    *result = map_get(&runtime->caches[CACHE_MODULES], address);
    if (*result)
        return NULL;
    TRY(feature_require(runtime, FEATURE_MODULES));
    READER(in, runtime);
    struct module module = {
        .address = address,
        .assembly = read_field(&in, address, Module_Assembly),
        .loader_allocator = read_field(&in, address, Module_LoaderAllocator),
        .base = read_field(&in, address, Module_Base),
        .flags = (uint32_t)read_field(&in, address, Module_Flags),
        .is_ready_to_run = read_field(&in, address, Module_ReadyToRunInfo) != 0,
    };
    if (read_field(&in, module.assembly, Assembly_Module) != address && !in.error)
        return error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not a module", address);
    module.is_dynamic = module.flags & MODULE_REFLECTION_EMIT;
    module.is_collectible = read_field(&in, module.assembly, Assembly_IsCollectible);
    read_image_layout(&in, &module);

    CLEANUP(text_deinit) struct text path = {0};
    uint64_t path_address = read_field(&in, address, Module_Path);
    if (path_address)
        read_utf16(&in, path_address, &path);
    TRY(reader_finish(&in));
    module.path = arena_string(&runtime->arena, text_string(&path));
    if (!module.path || path.failed)
        return error_no_memory();
    return runtime_remember(runtime, CACHE_MODULES, address, &module, sizeof module, result);
}

// Gives zero for an assembly that is still loading, failed to load, or has been unloaded.
static uint64_t live_module_of(struct reader *in, uint64_t assembly)
{
    bool is_loaded = reader_has(in, Assembly_IsLoaded)
                         ? read_field(in, assembly, Assembly_IsLoaded) != 0
                         : read_field(in, assembly, Assembly_Level) >= LEVEL_LOADED;
    if (!is_loaded || read_field(in, assembly, Assembly_Error))
        return 0;
    uint64_t module = read_field(in, assembly, Assembly_Module);
    if (!read_field(in, assembly, Assembly_IsCollectible))
        return module;
    return read_field(in, read_field(in, module, Module_LoaderAllocator), LoaderAllocator_ReferenceCount)
               ? module
               : 0;
}

struct error *modules_list(struct runtime *runtime, address_list *modules)
{
    TRY(feature_require(runtime, FEATURE_MODULES));
    READER(in, runtime);
    // .NET 10 lists DomainAssemblies, each of which begins with a pointer to its assembly.
    bool indirect = !reader_has(&in, AppDomain_AssemblyList);
    uint64_t list = field_address(&in, read_variable(&in, Global_AppDomain),
                                  indirect ? AppDomain_DomainAssemblyList : AppDomain_AssemblyList);
    uint64_t left = read_field(&in, list, ArrayListBase_Count);
    if (left > MAX_ASSEMBLIES)
        return error_new(ERROR_BAD_DATA, "the list of assemblies is damaged: it claims %" PRIu64 " of them",
                         left);
    struct chain chain = {.name = "the list of assemblies"};
    uint64_t block = field_address(&in, list, ArrayListBase_FirstBlock);
    for (; left && !in.error; block = read_field(&in, block, ArrayListBlock_Next)) {
        TRY(chain_step(&chain, block));
        uint64_t count = MIN(read_field(&in, block, ArrayListBlock_Size), left);
        for (uint64_t i = 0; i < count && !in.error; i++) {
            uint64_t assembly = read_element(&in, field_address(&in, block, ArrayListBlock_ArrayStart), i);
            if (assembly && indirect)
                assembly = read_pointer(&in, assembly);
            uint64_t module = assembly ? live_module_of(&in, assembly) : 0;
            if (module)
                TRY(vector_push(modules, module));
        }
        left -= count;
    }
    return error_context(reader_finish(&in), "the list of assemblies is cut short");
}

struct error *module_look_up(struct runtime *runtime, uint64_t module, enum layout_entry map, uint32_t token,
                             uint64_t *value)
{
    *value = 0;
    READER(in, runtime);
    struct chain chain = {.name = "a module's map of tokens"};
    uint64_t part = field_address(&in, module, map);
    uint64_t flags_mask = read_field(&in, part, ModuleLookupMap_SupportedFlagsMask);
    for (uint64_t index = token_row(token); part; part = read_field(&in, part, ModuleLookupMap_Next)) {
        TRY(chain_step(&chain, part));
        uint64_t count = read_field(&in, part, ModuleLookupMap_Count);
        if (index < count) {
            *value = read_element(&in, read_field(&in, part, ModuleLookupMap_TableData), index) & ~flags_mask;
            break;
        }
        index -= count;
    }
    return reader_finish(&in);
}

struct error *module_map_values(struct runtime *runtime, uint64_t module, enum layout_entry map,
                                address_list *values)
{
    READER(in, runtime);
    struct chain chain = {.name = "a module's map of tokens"};
    uint64_t part = field_address(&in, module, map);
    uint64_t flags_mask = read_field(&in, part, ModuleLookupMap_SupportedFlagsMask);
    for (uint64_t total = 0; part; part = read_field(&in, part, ModuleLookupMap_Next)) {
        TRY(chain_step(&chain, part));
        uint64_t count = read_field(&in, part, ModuleLookupMap_Count);
        uint64_t table = read_field(&in, part, ModuleLookupMap_TableData);
        total += count;
        if (total >> ROW_BITS > 1)
            return error_new(ERROR_BAD_DATA,
                             "a map of module 0x%" PRIx64 " has more entries than tokens exist", module);
        for (uint64_t i = 0; i < count && !in.error; i++) {
            uint64_t value = read_element(&in, table, i) & ~flags_mask;
            if (value)
                TRY(vector_push(values, value));
        }
    }
    return reader_finish(&in);
}

struct error *global_loader_allocator(struct runtime *runtime, uint64_t *allocator)
{
    READER(in, runtime);
    *allocator =
        field_address(&in, read_variable(&in, Global_SystemDomain), SystemDomain_GlobalLoaderAllocator);
    return reader_finish(&in);
}
