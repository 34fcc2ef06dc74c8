#include "support/fake_method.h"

#include "support/fake_metadata.h"

enum { HAS_NATIVE_CODE_SLOT = 0x20, IS_ELIGIBLE_FOR_TIERING = 0x8000, CHUNK_INDEX = 3 };

static uint64_t add_saved_metadata(void)
{
    struct bytes metadata;
    fake_metadata_build(&metadata, 2);
    uint64_t saved = memory_reserve();
    put_uint(saved, "DynamicMetadata.Size", metadata.size, 4);
    memory_write(saved + offset_of("DynamicMetadata.Data"), metadata.data, metadata.size);
    return saved;
}

uint64_t fake_module_add(void)
{
    uint64_t module = memory_reserve();
    uint64_t assembly = memory_reserve();
    put_pointer(assembly, "Assembly.Module", module);
    put_uint(assembly, "Assembly.IsCollectible", 0, 1);
    uint64_t file = memory_reserve();
    put_pointer(file, "PEAssembly.PEImage", 0);

    static const char path[] = "/\0Z\0o\0o\0.\0d\0l\0l\0\0"; // UTF-16, little-endian
    put_pointer(module, "Module.Path", memory_add(path, sizeof path));
    put_pointer(module, "Module.Assembly", assembly);
    put_pointer(module, "Module.PEAssembly", file);
    put_pointer(module, "Module.LoaderAllocator", 0);
    put_pointer(module, "Module.Base", 0);
    put_pointer(module, "Module.ReadyToRunInfo", 0);
    put_pointer(module, "Module.DynamicMetadata", add_saved_metadata());
    put_uint(module, "Module.Flags", 0, 4);

    uint64_t states = module + offset_of("Module.MethodDefToILCodeVersioningStateMap");
    put_pointer(states, "ModuleLookupMap.SupportedFlagsMask", 0);
    put_pointer(states, "ModuleLookupMap.Next", 0);
    put_uint(states, "ModuleLookupMap.Count", 0, 4);
    return module;
}

static uint64_t add_method_table(uint64_t module)
{
    uint64_t table = memory_reserve();
    uint64_t ee_class = memory_reserve();
    put_pointer(ee_class, "EEClass.MethodTable", table);
    put_uint(ee_class, "EEClass.NumMethods", 2, 2);
    put_pointer(table, "MethodTable.EEClassOrCanonMT", ee_class);
    put_pointer(table, "MethodTable.ParentMethodTable", 0);
    put_pointer(table, "MethodTable.Module", module);
    put_uint(table, "MethodTable.MTFlags", 0, 4);
    put_uint(table, "MethodTable.MTFlags2", 1 << 8, 4); // TypeDef 1
    put_uint(table, "MethodTable.BaseSize", 24, 4);
    put_uint(table, "MethodTable.NumInterfaces", 0, 2);
    put_uint(table, "MethodTable.NumVirtuals", 2, 2);
    return table;
}

uint64_t fake_method_add(uint64_t module, uint32_t row)
{
    uint64_t chunk = memory_reserve();
    put_pointer(chunk, "MethodDescChunk.MethodTable", add_method_table(module));
    put_uint(chunk, "MethodDescChunk.FlagsAndTokenRange", row >> TOKEN_REMAINDER_BITS, 2);

    uint64_t method = chunk + offset_of("MethodDescChunk.!") + (uint64_t)CHUNK_INDEX * METHOD_DESC_ALIGNMENT;
    put_uint(method, "MethodDesc.ChunkIndex", CHUNK_INDEX, 1);
    put_uint(method, "MethodDesc.Slot", 0, 2);
    put_uint(method, "MethodDesc.Flags", HAS_NATIVE_CODE_SLOT, 2);
    put_uint(method, "MethodDesc.Flags3AndTokenRemainder",
             IS_ELIGIBLE_FOR_TIERING | row % (1U << TOKEN_REMAINDER_BITS), 2);
    put_pointer(method, "MethodDesc.CodeData", 0);
    fake_method_set_first_code(method, 0);
    return method;
}

void fake_method_set_first_code(uint64_t method, uint64_t code)
{
    memory_write_pointer(method + offset_of("MethodDesc.!"), code);
}
