#include "contracts/pgo_manager.h"

#include "base/chain.h"
#include "base/first_error.h"
#include "contracts/loader.h"
#include "contracts/loader_heaps.h"
#include "contracts/method_desc.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { MAX_SCHEMA_SIZE = 1 << 24 };

static const char list_name[] = "the list of profile managers";

// The list begins with a manager that has no profiles and no owner.
static struct error *find_head(struct runtime *runtime, uint64_t manager, uint64_t *head)
{
    READER(in, runtime);
    struct chain chain = {.name = list_name};
    uint64_t previous;
    for (*head = manager; (previous = read_field(&in, *head, PgoManager_Previous)); *head = previous) {
        TRY(chain_step(&chain, previous));
        if (read_field(&in, previous, PgoManager_Next) != *head)
            break;
    }
    bool is_sound = !previous && *head != manager && !read_field(&in, *head, PgoManager_FirstHeader);
    TRY(error_context(reader_finish(&in), "%s", list_name));
    return is_sound ? NULL
                    : error_new(ERROR_BAD_DATA, "0x%" PRIx64 " is not on a sound list of profile managers",
                                manager);
}

// Gives zero if the runtime has made no manager.
static struct error *find_list(struct runtime *runtime, uint64_t *head)
{
    READER(in, runtime);
    uint64_t global;
    *head = 0;
    TRY(global_loader_allocator(runtime, &global));
    uint64_t manager = read_field(&in, global, LoaderAllocator_PgoManager);
    CLEANUP(vector_deinit) address_list allocators = {0};
    if (!manager)
        TRY(loader_allocators_list(runtime, &allocators));
    vector_foreach (allocator, &allocators)
        manager = manager ? manager : read_field(&in, *allocator, LoaderAllocator_PgoManager);
    TRY(reader_finish(&in));
    return manager ? find_head(runtime, manager, head) : NULL;
}

static struct error *add_headers(struct runtime *runtime, uint64_t manager, size_t limit,
                                 pgo_header_list *headers)
{
    READER(in, runtime);
    struct chain chain = {.name = "a list of methods' profiles"};
    CLEANUP(map_deinit) struct map seen = {0};
    uint64_t address = read_field(&in, manager, PgoManager_FirstHeader);
    for (; address && limit--; address = read_field(&in, address, PgoHeader_Next)) {
        // A chain would find a cycle only after some of its methods had been listed twice.
        TRY(map_get(&seen, address) ? chain_cycle_error(chain.name, address) : chain_step(&chain, address));
        TRY(map_put(&seen, address, headers));
        struct pgo_header header = {.address = address,
                                    .method_desc = read_field(&in, address, PgoHeader_Method),
                                    .code_hash = (uint32_t)read_field(&in, address, PgoHeader_CodeHash),
                                    .method_hash = (uint32_t)read_field(&in, address, PgoHeader_MethodHash),
                                    .il_size = (uint32_t)read_field(&in, address, PgoHeader_ILSize),
                                    .schema_size = (uint32_t)read_field(&in, address, PgoHeader_SchemaSize)};
        if (!in.error)
            TRY(vector_push(headers, header));
    }
    return error_context(reader_finish(&in), "%s", chain.name);
}

static struct error *list_headers(struct runtime *runtime, uint64_t head, size_t limit_each,
                                  pgo_header_list *headers)
{
    READER(in, runtime);
    CLEANUP(error_cleanup) struct error *first = NULL;
    struct chain chain = {.name = list_name};
    for (uint64_t manager = head, next; manager; manager = next) {
        TRY(chain_step(&chain, manager));
        TRY(first_error_keep(&first, add_headers(runtime, manager, limit_each, headers)));
        next = read_field(&in, manager, PgoManager_Next);
        if (next && read_field(&in, next, PgoManager_Previous) != manager && !in.error)
            return error_new(ERROR_BAD_DATA, "%s is broken at 0x%" PRIx64, list_name, next);
    }
    TRY(error_context(reader_finish(&in), "%s", list_name));
    return TAKE(first);
}

struct error *pgo_headers_list(struct runtime *runtime, pgo_header_list *headers)
{
    uint64_t head;
    TRY(find_list(runtime, &head));
    return list_headers(runtime, head, SIZE_MAX, headers);
}

static struct error *copy_bytes(struct runtime *runtime, uint64_t address, size_t size, uint8_t **bytes)
{
    *bytes = malloc(size + 1);
    return *bytes ? target_read(runtime->target, address, *bytes, size) : error_no_memory();
}

struct error *pgo_header_records(struct runtime *runtime, const struct pgo_header *header,
                                 struct arena *arena, pgo_record_list *records)
{
    READER(in, runtime);
    CLEANUP(free_pointer) uint8_t *schema = NULL;
    CLEANUP(free_pointer) uint8_t *values = NULL;
    uint64_t address = field_address(&in, header->address, PgoHeader_Schema);
    size_t size;
    if (!header->schema_size || header->schema_size > MAX_SCHEMA_SIZE ||
        header->schema_size % pointer_size(&in))
        return error_new(ERROR_BAD_DATA, "the header of a method's profile is damaged");
    TRY(copy_bytes(runtime, address, header->schema_size, &schema));
    TRY(pgo_schema_parse((struct span){schema, header->schema_size}, runtime->model, records, &size));
    TRY(copy_bytes(runtime, address + header->schema_size, size, &values));
    return pgo_values_parse((struct span){values, size}, runtime->model, arena, records);
}

// A null pointer has no shape, so the words around it must not lead to a manager either.
static struct error *check_absence(struct runtime *runtime)
{
    READER(in, runtime);
    uint64_t global;
    TRY(global_loader_allocator(runtime, &global));
    uint64_t end = field_address(&in, global, LoaderAllocator_ReferenceCount);
    for (uint64_t word = global; word < end && !in.error; word += pointer_size(&in)) {
        uint64_t head;
        uint64_t candidate = read_pointer(&in, word);
        struct error *error = candidate ? find_head(runtime, candidate, &head) : NULL;
        if (candidate && !error)
            return error_new(ERROR_BAD_DATA, "the loader allocator has its profile manager at +%" PRIu64,
                             word - global);
        TRY(error_unless_fatal(error));
    }
    return reader_finish(&in);
}

static struct error *check_header(struct runtime *runtime, const struct pgo_header *header)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(vector_deinit) pgo_record_list records = {0};
    struct method_desc method;
    TRY(method_desc_verify(runtime, header->method_desc, &method));
    return pgo_header_records(runtime, header, &arena, &records);
}

// One sound profile proves the layout. Damage to others is for the command to report.
struct error *pgo_managers_check(struct runtime *runtime)
{
    enum { TRIALS = 4 };
    uint64_t head;
    TRY(find_list(runtime, &head));
    if (!head)
        return check_absence(runtime);
    CLEANUP(vector_deinit) pgo_header_list headers = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(first_error_keep(&first, list_headers(runtime, head, TRIALS, &headers)));
    vector_foreach (header, &headers) {
        struct error *error = check_header(runtime, header);
        if (!error)
            return NULL;
        TRY(first_error_keep(&first, error_context(error, "the profile at 0x%" PRIx64, header->address)));
    }
    return TAKE(first);
}
