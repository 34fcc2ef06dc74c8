#include "contracts/loaded_types.h"

#include "base/first_error.h"
#include "base/hash.h"
#include "contracts/hash_table.h"
#include "contracts/loader.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { ENTRY_FLAG = 0x1 };

// The key under which the cache says that it has been filled.
enum { INDEX_IS_BUILT = 1 };

static struct error *add_constructed(struct runtime *runtime, uint64_t module, address_list *handles)
{
    READER(in, runtime);
    uint64_t table = read_field(&in, module, Module_AvailableTypeParams);
    uint64_t buckets = table ? read_field(&in, table, EETypeHashTable_Buckets) : 0;
    TRY(reader_finish(&in));
    CLEANUP(vector_deinit) address_list entries = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(first_error_keep(
        &first, hash_table_entries(runtime, buckets, EETypeHashTable_VolatileEntryNextEntry, &entries)));
    CLEANUP(map_deinit) struct map seen = {0};
    vector_foreach (entry, &entries) {
        uint64_t handle = read_field(&in, *entry, EETypeHashTable_VolatileEntryValue) & ~(uint64_t)ENTRY_FLAG;
        if (!handle || map_get(&seen, handle))
            continue;
        TRY(map_put(&seen, handle, handles));
        TRY(vector_push(handles, handle));
    }
    TRY(first_error_keep(&first, reader_finish(&in)));
    return TAKE(first);
}

static struct error *list_types(struct runtime *runtime, bool with_definitions, address_list *handles)
{
    CLEANUP(vector_deinit) address_list modules = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(first_error_keep(&first, modules_list(runtime, &modules)));
    vector_foreach (module, &modules) {
        struct error *error =
            with_definitions ? module_map_values(runtime, *module, Module_TypeDefToMethodTableMap, handles)
                             : NULL;
        error = error ? error : add_constructed(runtime, *module, handles);
        TRY(first_error_keep(&first,
                             error_context(error, "cannot list the types of module 0x%" PRIx64, *module)));
    }
    return TAKE(first);
}

struct error *loaded_types_list(struct runtime *runtime, address_list *handles)
{
    return list_types(runtime, true, handles);
}

static uint64_t key_around(enum element_type element, uint32_t rank, uint64_t inner)
{
    return hash_number(hash_number(hash_number(0, element), rank), inner);
}

static uint64_t key_of_definition(uint64_t module, uint32_t token)
{
    return hash_number(hash_number(0, module), token);
}

static struct error *add_to_index(struct runtime *runtime, uint64_t handle)
{
    struct type type;
    TRY(type_read(runtime, handle, &type));
    uint64_t key = type.inner ? key_around(type.element, type.rank, type.inner)
                              : key_of_definition(type.module, type.token);
    for (uint32_t i = 0; i < type.arguments.count; i++) {
        uint64_t argument;
        TRY(type_list_get(runtime, type.arguments, i, &argument));
        key = hash_number(key, argument);
    }
    const uint64_t *stored;
    return runtime_remember(runtime, CACHE_CONSTRUCTED_TYPES, key, &handle, sizeof handle, &stored);
}

// The runtime's own hash and choice of module are not part of the contract, so all tables are indexed anew.
static struct error *look_up(struct runtime *runtime, uint64_t key, uint64_t *handle)
{
    struct map *index = &runtime->caches[CACHE_CONSTRUCTED_TYPES];
    if (!map_get(index, INDEX_IS_BUILT)) {
        CLEANUP(vector_deinit) address_list handles = {0};
        TRY(error_unless_fatal(list_types(runtime, false, &handles)));
        vector_foreach (each, &handles)
            TRY(error_unless_fatal(add_to_index(runtime, *each)));
        TRY(map_put(index, INDEX_IS_BUILT, runtime));
    }
    const uint64_t *found = key == INDEX_IS_BUILT ? NULL : map_get(index, key);
    *handle = found ? *found : 0;
    return NULL;
}

struct error *loaded_instantiation(struct runtime *runtime, uint64_t module, uint32_t token,
                                   const uint64_t *arguments, uint32_t count, uint64_t *handle)
{
    uint64_t key = key_of_definition(module, token);
    for (uint32_t i = 0; i < count; i++)
        key = hash_number(key, arguments[i]);
    return look_up(runtime, key, handle);
}

struct error *loaded_type_around(struct runtime *runtime, enum element_type element, uint32_t rank,
                                 uint64_t inner, uint64_t *handle)
{
    return look_up(runtime, key_around(element, rank, inner), handle);
}
