#include "contracts/call_counting.h"

#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/method_desc.h"
#include "contracts/reader.h"

enum { VERSION_NODE = 1, VERSION_FIRST = 2, STAGE_DISABLED = 4, MAX_TABLE_SIZE = 1 << 24 };

typedef VECTOR(struct counting_stub) counting_stub_list;

struct counting_table {
    uint64_t slots;
    uint64_t size;
    uint64_t count;
};

struct counting_entry {
    bool is_first_version;
    uint64_t method;
    uint64_t stub;
    bool is_disabled;
};

static struct error *misfit(void)
{
    return error_new(ERROR_BAD_DATA, "the call-counting table is not where it is expected");
}

static struct error *find_table(struct runtime *runtime, struct counting_table *table)
{
    // Collectible methods are not tiered, so only the global allocator has entries.
    uint64_t allocator;
    *table = (struct counting_table){0};
    TRY(global_loader_allocator(runtime, &allocator));
    READER(in, runtime);
    uint64_t manager = read_field(&in, allocator, LoaderAllocator_CallCountingManager);
    if (!manager)
        return reader_finish(&in); // tiered compilation is off
    *table = (struct counting_table){read_field(&in, manager, CallCountingManager_Table),
                                     read_field(&in, manager, CallCountingManager_TableSize),
                                     read_field(&in, manager, CallCountingManager_TableCount)};
    return table->size > MAX_TABLE_SIZE || table->count > table->size ? misfit() : reader_finish(&in);
}

// An entry that was deleted gives no method.
static struct error *read_entry(struct reader *in, uint64_t address, struct counting_entry *entry)
{
    *entry = (struct counting_entry){0};
    if (!address || address == UINT64_MAX >> (64 - 8 * pointer_size(in)))
        return reader_finish(in);
    uint64_t kind = read_field(in, address, CallCountingInfo_VersionKind);
    uint64_t version = read_field(in, address, CallCountingInfo_Version);
    uint64_t stage = read_field(in, address, CallCountingInfo_Stage);
    *entry = (struct counting_entry){
        .is_first_version = kind == VERSION_FIRST,
        .method = kind == VERSION_NODE ? read_field(in, version, NativeCodeVersionNode_MethodDesc) : version,
        .stub = read_field(in, address, CallCountingInfo_Stub),
        .is_disabled = stage == STAGE_DISABLED,
    };
    TRY(reader_finish(in));
    return (kind != VERSION_NODE && kind != VERSION_FIRST) || stage > STAGE_DISABLED || !entry->method
               ? misfit()
               : NULL;
}

// Follows the runtime's own probes for a method's first version. Gives no method if it is absent.
static struct error *find_first_version(struct reader *in, const struct counting_table *table,
                                        uint64_t method, struct counting_entry *entry)
{
    uint32_t hash = (uint32_t)method;
    for (uint64_t probes = 0; table->size > 1 && probes < table->size; probes++) {
        uint64_t address =
            read_element(in, table->slots, (hash + probes * (hash % (table->size - 1) + 1)) % table->size);
        TRY(read_entry(in, address, entry));
        if (!address || (entry->is_first_version && entry->method == method))
            return NULL;
    }
    *entry = (struct counting_entry){0};
    return NULL;
}

static struct error *verify(struct reader *in, const struct counting_table *table,
                            const struct counting_entry *entry)
{
    struct method_desc method;
    struct counting_entry found;
    TRY(method_desc_verify(in->runtime, entry->method, &method));
    TRY(find_first_version(in, table, entry->method, &found));
    return found.method ? NULL : misfit();
}

static struct error *read_stubs(struct runtime *runtime, counting_stub_list *stubs)
{
    struct counting_table table;
    TRY(find_table(runtime, &table));
    READER(in, runtime);
    uint64_t found = 0;
    uint64_t first_versions = 0;
    for (uint64_t i = 0; i < table.size; i++) {
        struct counting_entry entry;
        TRY(read_entry(&in, read_element(&in, table.slots, i), &entry));
        found += entry.method != 0;
        if (entry.is_first_version && !first_versions++)
            TRY(verify(&in, &table, &entry));
        if (entry.stub && !entry.is_disabled)
            TRY(vector_push(stubs, (struct counting_stub){entry.stub, entry.method}));
    }
    // A thread may have stopped between storing an entry and counting it, or be running on.
    uint64_t slack = runtime->is_kept ? table.count / 4 + 1 : 1;
    return found + slack >= table.count && found <= table.count + slack ? NULL : misfit();
}

static struct error *get_stubs(struct runtime *runtime, const counting_stub_list **result)
{
    *result = map_get(&runtime->caches[CACHE_CALL_COUNTING], 0);
    if (*result)
        return NULL;
    CLEANUP(vector_deinit) counting_stub_list stubs = {0};
    TRY(read_stubs(runtime, &stubs));
    vector_sort(&stubs);
    counting_stub_list kept = {0};
    TRY(runtime_keep_vector(runtime, &kept, &stubs));
    return runtime_remember(runtime, CACHE_CALL_COUNTING, 0, &kept, sizeof kept, result);
}

struct error *call_counting_check(struct runtime *runtime)
{
    const counting_stub_list *stubs;
    return get_stubs(runtime, &stubs);
}

struct error *call_counting_is_disabled(struct runtime *runtime, uint64_t method_desc, bool *disabled)
{
    TRY(feature_require(runtime, FEATURE_CALL_COUNTING_TABLE));
    READER(in, runtime);
    struct counting_table table;
    struct counting_entry entry;
    TRY(find_table(runtime, &table));
    TRY(find_first_version(&in, &table, method_desc, &entry));
    *disabled = entry.is_disabled;
    return NULL;
}

struct error *call_counting_stub_before(struct runtime *runtime, uint64_t address,
                                        const struct counting_stub **stub)
{
    const counting_stub_list *stubs;
    TRY(feature_require(runtime, FEATURE_CALL_COUNTING_TABLE));
    TRY(get_stubs(runtime, &stubs));
    *stub = vector_floor(stubs, address);
    return NULL;
}
