#include "contracts/collectible.h"

#include "contracts/feature_checks.h"
#include "contracts/fields.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { TYPE_IS_COLLECTIBLE = 0x200000, TAG_TYPE_DESC = 0x2, CHUNK_HAS_LOADER_MODULE = 0x8000 };

// The managed object's scout, whose one field follows its MethodTable, points back to the allocator.
static struct error *verify_keeper(struct runtime *runtime, uint64_t allocator, uint64_t object)
{
    uint64_t scout;
    TRY(object_reference_field(runtime, object, "m_scout", &scout));
    READER(in, runtime);
    uint64_t owner = read_element(&in, scout, 1);
    TRY(reader_finish(&in));
    return owner == allocator ? NULL : error_new(ERROR_BAD_DATA, "0x%" PRIx64 " belongs to another", object);
}

struct error *collectible_allocator_keeper(struct runtime *runtime, uint64_t allocator, uint64_t *object)
{
    *object = 0;
    TRY(feature_require(runtime, FEATURE_COLLECTIBLE));
    READER(in, runtime);
    uint64_t handle = read_field(&in, allocator, LoaderAllocator_ObjectHandle);
    uint64_t keeper = handle ? read_pointer(&in, handle) : 0;
    struct error *error = reader_finish(&in);
    if (keeper)
        error = verify_keeper(runtime, allocator, keeper);
    TRY(error_context(error, "the object of the LoaderAllocator at 0x%" PRIx64, allocator));
    *object = keeper;
    return NULL;
}

// An instantiation over a collectible type is loaded in that type's module, and not in its own.
static uint64_t type_loader_module(struct reader *in, uint64_t method_table)
{
    return read_field(in, read_field(in, method_table, MethodTable_AuxiliaryData),
                      MethodTableAuxiliaryData_LoaderModule);
}

struct error *collectible_type_keeper(struct runtime *runtime, uint64_t method_table, uint64_t *object)
{
    *object = 0;
    READER(in, runtime);
    if (!(read_field(&in, method_table, MethodTable_MTFlags) & TYPE_IS_COLLECTIBLE))
        return reader_finish(&in);
    uint64_t allocator = read_field(&in, type_loader_module(&in, method_table), Module_LoaderAllocator);
    TRY(reader_finish(&in));
    return collectible_allocator_keeper(runtime, allocator, object);
}

static struct error *add_resolver(struct runtime *runtime, uint64_t method_desc, address_list *objects)
{
    READER(in, runtime);
    uint64_t resolver = read_field(&in, method_desc, DynamicMethodDesc_Resolver);
    if (read_field(&in, resolver, LCGMethodResolver_Method) != method_desc && !in.error)
        return error_new(ERROR_BAD_DATA, "the dynamic method at 0x%" PRIx64 " has no resolver", method_desc);
    uint64_t handle = read_field(&in, resolver, LCGMethodResolver_ManagedResolver);
    uint64_t object = handle ? read_pointer(&in, handle) : 0;
    return object ? vector_push(objects, object) : reader_finish(&in);
}

static struct error *add_type_keeper(struct runtime *runtime, uint64_t handle, address_list *objects)
{
    uint64_t object = 0;
    if (!(handle & TAG_TYPE_DESC))
        TRY(collectible_type_keeper(runtime, handle, &object));
    vector_foreach (known, objects) {
        if (*known == object)
            return NULL;
    }
    return object ? vector_push(objects, object) : NULL;
}

struct error *collectible_method_keepers(struct runtime *runtime, uint64_t method_desc, address_list *objects)
{
    struct method_desc method;
    struct type_list arguments;
    TRY(method_desc_read(runtime, method_desc, &method));
    if (method.method_class == METHOD_DYNAMIC && !method.is_il_stub)
        return add_resolver(runtime, method_desc, objects);
    TRY(add_type_keeper(runtime, method.table.address, objects));
    TRY(method_instantiation(runtime, &method, &arguments));
    for (uint32_t i = 0; i < arguments.count; i++) {
        uint64_t argument;
        TRY(type_list_get(runtime, arguments, i, &argument));
        TRY(add_type_keeper(runtime, argument, objects));
    }
    return NULL;
}

struct error *method_loader_module(struct runtime *runtime, const struct method_desc *method,
                                   uint64_t *module)
{
    READER(in, runtime);
    if (read_field(&in, method->chunk, MethodDescChunk_FlagsAndTokenRange) & CHUNK_HAS_LOADER_MODULE) {
        // It follows the chunk's methods, whose size is stored less one.
        uint64_t size = (read_field(&in, method->chunk, MethodDescChunk_Size) + 1) *
                        layout_value(&in, Global_MethodDescAlignment);
        *module = read_pointer(&in, method->chunk + layout_value(&in, SizeOf_MethodDescChunk) + size);
    } else {
        *module = method->table.is_collectible ? type_loader_module(&in, method->table.address)
                                               : method->table.module;
    }
    return reader_finish(&in);
}

struct error *module_load_context(struct runtime *runtime, uint64_t module, uint64_t *object)
{
    READER(in, runtime);
    uint64_t binder = read_field(&in, read_field(&in, module, Module_PEAssembly), PEAssembly_AssemblyBinder);
    uint64_t handle = binder ? read_field(&in, binder, AssemblyBinder_AssemblyLoadContext) : 0;
    *object = handle ? read_pointer(&in, handle) : 0;
    return reader_finish(&in);
}
