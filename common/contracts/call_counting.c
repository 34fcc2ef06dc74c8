#include "contracts/call_counting.h"

#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/method_desc.h"
#include "contracts/reader.h"

enum { VERSION_NODE = 1, VERSION_FIRST = 2, STAGE_DISABLED = 4, MAX_TABLE_SIZE = 1 << 24 };

struct counting_table {
    address_list disabled;
    VECTOR(struct counting_stub) stubs;
};

static void counting_table_deinit(struct counting_table *table)
{
    vector_deinit(&table->disabled);
    vector_deinit(&table->stubs);
}

static struct error *misfit(void)
{
    return error_new(ERROR_BAD_DATA, "the call-counting table is not where it is expected");
}

static struct error *add_entry(struct reader *in, uint64_t entry, bool verify, struct counting_table *table)
{
    uint64_t kind = read_field(in, entry, CallCountingInfo_VersionKind);
    uint64_t method = read_field(in, entry, CallCountingInfo_Version);
    uint64_t stub = read_field(in, entry, CallCountingInfo_Stub);
    uint64_t stage = read_field(in, entry, CallCountingInfo_Stage);
    if (kind == VERSION_NODE)
        method = read_field(in, method, NativeCodeVersionNode_MethodDesc);
    TRY(reader_finish(in));
    if ((kind != VERSION_NODE && kind != VERSION_FIRST) || stage > STAGE_DISABLED)
        return misfit();
    struct method_desc verified;
    if (verify)
        TRY(method_desc_verify(in->runtime, method, &verified));
    if (stage == STAGE_DISABLED)
        return kind == VERSION_FIRST ? vector_push(&table->disabled, method) : NULL;
    return stub ? vector_push(&table->stubs, (struct counting_stub){stub, method}) : NULL;
}

static struct error *read_table(struct runtime *runtime, struct counting_table *table)
{
    // Collectible methods are not tiered, so only the global allocator has entries.
    uint64_t allocator;
    TRY(global_loader_allocator(runtime, &allocator));
    READER(in, runtime);
    uint64_t manager = read_field(&in, allocator, LoaderAllocator_CallCountingManager);
    if (!manager)
        return reader_finish(&in); // tiered compilation is off
    uint64_t slots = read_field(&in, manager, CallCountingManager_Table);
    uint64_t size = read_field(&in, manager, CallCountingManager_TableSize);
    uint64_t count = read_field(&in, manager, CallCountingManager_TableCount);
    if (size > MAX_TABLE_SIZE || count > size)
        return misfit();
    uint64_t deleted = UINT64_MAX >> (64 - 8 * pointer_size(&in));
    uint64_t found = 0;
    for (uint64_t i = 0; i < size && !in.error; i++) {
        uint64_t entry = read_element(&in, slots, i);
        if (entry && entry != deleted)
            TRY(add_entry(&in, entry, found++ == 0, table));
    }
    TRY(reader_finish(&in));
    // A thread may have stopped between storing an entry and counting it.
    return found + 1 >= count && found <= count + 1 ? NULL : misfit();
}

struct error *call_counting_check(struct runtime *runtime)
{
    CLEANUP(counting_table_deinit) struct counting_table table = {0};
    TRY(read_table(runtime, &table));
    vector_sort(&table.disabled);
    vector_sort(&table.stubs);
    struct counting_table kept = {0};
    TRY(runtime_keep_vector(runtime, &kept.disabled, &table.disabled));
    TRY(runtime_keep_vector(runtime, &kept.stubs, &table.stubs));
    const struct counting_table *stored;
    return runtime_remember(runtime, CACHE_CALL_COUNTING, 0, &kept, sizeof kept, &stored);
}

// The check reads the whole table, and leaves it in the cache.
static struct error *get_table(struct runtime *runtime, const struct counting_table **table)
{
    TRY(feature_require(runtime, FEATURE_CALL_COUNTING_TABLE));
    *table = map_get(&runtime->caches[CACHE_CALL_COUNTING], 0);
    return NULL;
}

struct error *call_counting_is_disabled(struct runtime *runtime, uint64_t method_desc, bool *disabled)
{
    const struct counting_table *table;
    TRY(get_table(runtime, &table));
    const uint64_t *found = vector_floor(&table->disabled, method_desc);
    *disabled = found && *found == method_desc;
    return NULL;
}

struct error *call_counting_stub_before(struct runtime *runtime, uint64_t address,
                                        const struct counting_stub **stub)
{
    const struct counting_table *table;
    TRY(get_table(runtime, &table));
    *stub = vector_floor(&table->stubs, address);
    return NULL;
}
