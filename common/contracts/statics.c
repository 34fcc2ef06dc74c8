#include "contracts/statics.h"

#include "base/chain.h"
#include "base/first_error.h"
#include "contracts/ecma_metadata.h"
#include "contracts/feature_checks.h"
#include "contracts/loaded_types.h"
#include "contracts/module_image.h"
#include "contracts/reader.h"
#include "image/metadata_search.h"

#include <inttypes.h>

#define INDEX_UNALLOCATED UINT32_MAX

enum { HAS_STATICS = 0x2, IS_INITIALIZED = 0x1, HAS_INIT_ERROR = 0x100, TAG_TYPE_DESC = 0x2 };

// The index of a block of thread statics has its kind above its number.
enum { INDEX_BITS = 24, INDEX_ORDINARY = 0, INDEX_COLLECTIBLE = 1, INDEX_DIRECT = 2 };

static bool is_traced(const struct field *field)
{
    return !field->has_rva && (field->storage == ELEMENT_CLASS || field->storage == ELEMENT_VALUE_TYPE);
}

static bool has_statics(struct reader *in, uint64_t method_table)
{
    return read_field(in, method_table, MethodTable_MTFlags2) & HAS_STATICS;
}

static uint64_t info_address(struct reader *in, uint64_t method_table, enum layout_entry size)
{
    return read_field(in, method_table, MethodTable_AuxiliaryData) - layout_value(in, size);
}

static uint64_t read_base(struct reader *in, uint64_t method_table, bool traced)
{
    uint64_t info = info_address(in, method_table, SizeOf_DynamicStaticsInfo);
    return read_field(in, info, traced ? DynamicStaticsInfo_GCStatics : DynamicStaticsInfo_NonGCStatics) &
           layout_value(in, Global_StaticsPointerMask);
}

static uint64_t read_handle(struct reader *in, uint64_t handle)
{
    return handle ? read_pointer(in, handle) : 0;
}

static uint64_t read_thread_data(struct reader *in, const struct managed_thread *thread)
{
    // It lies in the thread's own storage, which ends with the thread.
    return thread->os_id ? read_field(in, thread->address, Thread_ThreadLocalDataPtr) : 0;
}

static uint64_t read_listed_block(struct reader *in, uint64_t data, uint32_t index)
{
    uint32_t number = index % (1U << INDEX_BITS);
    uint64_t unused = layout_value(in, Global_NumberOfTlsOffsetsNotUsedInNoncollectibleArray);
    switch (index >> INDEX_BITS) {
    case INDEX_ORDINARY:
        if (number < unused || number >= read_field(in, data, ThreadLocalData_NonCollectibleTlsDataCount))
            return 0;
        return read_element(in,
                            read_field(in, data, ThreadLocalData_NonCollectibleTlsArrayData) +
                                layout_value(in, Global_PtrArrayOffsetToDataArray),
                            number - unused);
    case INDEX_COLLECTIBLE:
        if (number >= read_field(in, data, ThreadLocalData_CollectibleTlsDataCount))
            return 0;
        return read_handle(
            in, read_element(in, read_field(in, data, ThreadLocalData_CollectibleTlsArrayData), number));
    case INDEX_DIRECT:
        return data + number;
    default:
        if (!in->error)
            in->error = error_new(ERROR_BAD_DATA, "0x%x is not an index of thread statics", index);
        return 0;
    }
}

static struct error *read_thread_base(struct runtime *runtime, uint64_t method_table, bool traced,
                                      const struct managed_thread *thread, uint64_t *base)
{
    *base = 0;
    READER(in, runtime);
    uint64_t info = info_address(&in, method_table, SizeOf_ThreadStaticsInfo);
    uint32_t index = (uint32_t)read_field(
        &in, info, traced ? ThreadStaticsInfo_GCTlsIndex : ThreadStaticsInfo_NonGCTlsIndex);
    uint64_t data = index == INDEX_UNALLOCATED || !thread ? 0 : read_thread_data(&in, thread);
    if (!data)
        return reader_finish(&in);
    *base = read_listed_block(&in, data, index);
    // A block waits in a list of its own until the class constructor has finished.
    struct chain chain = {.name = "a thread's list of new statics"};
    uint64_t entry = read_field(&in, data, ThreadLocalData_InFlightData);
    for (; entry && !*base; entry = read_field(&in, entry, InFlightTLSData_Next)) {
        TRY(chain_step(&chain, entry));
        if (read_field(&in, entry, InFlightTLSData_TlsIndex) == index)
            *base = read_handle(&in, read_field(&in, entry, InFlightTLSData_TLSData));
    }
    return reader_finish(&in);
}

static struct error *find_in_image(struct runtime *runtime, const struct field *field, uint64_t *slot)
{
    const struct module *module;
    const struct metadata *metadata;
    struct pe_range range = {.size = 1};
    TRY(module_read(runtime, field->module, &module));
    if (module->is_dynamic)
        return error_new(ERROR_UNSUPPORTED, "the runtime does not say where the data of an emitted field is");
    TRY(module_metadata(runtime, field->module, &metadata));
    TRY(metadata_field_rva(metadata, field->token, &range.rva));
    if (!range.rva)
        return error_new(ERROR_BAD_DATA, "the metadata has no data for field 0x%08x", field->token);
    return module_image_address(runtime, module, range, slot);
}

struct error *static_slot(struct runtime *runtime, uint64_t method_table, const struct field *field,
                          const struct managed_thread *thread, uint64_t *slot)
{
    *slot = 0;
    TRY(feature_require(runtime, FEATURE_STATICS));
    if (field->has_rva)
        return find_in_image(runtime, field, slot);
    READER(in, runtime);
    uint64_t base = 0;
    if (!has_statics(&in, method_table))
        return reader_finish(&in);
    if (field->is_thread_static)
        TRY(read_thread_base(runtime, method_table, is_traced(field), thread, &base));
    else
        base = read_base(&in, method_table, is_traced(field));
    *slot = base ? base + field->offset : 0;
    return reader_finish(&in);
}

static struct error *add_block(struct runtime *runtime, const struct method_table *table, uint64_t base,
                               uint64_t os_thread, static_reference_list *references)
{
    const field_list *fields;
    if (!base)
        return NULL;
    TRY(method_table_fields(runtime, table->address, &fields));
    vector_foreach (field, fields) {
        if (field->is_static && is_traced(field) && field->is_thread_static == (os_thread != 0))
            TRY(vector_push(references,
                            (struct static_reference){base + field->offset, table->address, field->token,
                                                      os_thread, table->is_collectible}));
    }
    return NULL;
}

static struct error *add_type(struct runtime *runtime, uint64_t handle, const managed_thread_list *threads,
                              static_reference_list *references)
{
    READER(in, runtime);
    if (handle & TAG_TYPE_DESC || !has_statics(&in, handle))
        return reader_finish(&in);
    struct method_table table;
    TRY(method_table_read(runtime, handle, &table));
    uint64_t base = read_base(&in, handle, true);
    bool has_thread_statics = read_field(&in, table.ee_class, EEClass_NumThreadStaticFields);
    TRY(reader_finish(&in));
    TRY(add_block(runtime, &table, base, 0, references));
    CLEANUP(error_cleanup) struct error *first = NULL;
    for (size_t i = 0; has_thread_statics && i < threads->count; i++) {
        struct error *error = read_thread_base(runtime, handle, true, &threads->items[i], &base);
        TRY(first_error_keep(
            &first, error ? error : add_block(runtime, &table, base, threads->items[i].os_id, references)));
    }
    return TAKE(first);
}

struct error *static_references_list(struct runtime *runtime, static_reference_list *references)
{
    TRY(feature_require(runtime, FEATURE_STATICS));
    CLEANUP(error_cleanup) struct error *first = NULL;
    CLEANUP(vector_deinit) address_list types = {0};
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    TRY(first_error_keep(&first, loaded_types_list(runtime, &types)));
    TRY(first_error_keep(&first, managed_threads_list(runtime, &threads)));
    vector_foreach (type, &types)
        TRY(first_error_keep(&first, error_context(add_type(runtime, *type, &threads, references),
                                                   "cannot read the statics of the type 0x%" PRIx64, *type)));
    return TAKE(first);
}

struct error *thread_statics_holder(struct runtime *runtime, const struct managed_thread *thread,
                                    uint64_t *object)
{
    TRY(feature_require(runtime, FEATURE_STATICS));
    READER(in, runtime);
    uint64_t data = read_thread_data(&in, thread);
    *object = data ? read_field(&in, data, ThreadLocalData_NonCollectibleTlsArrayData) : 0;
    return reader_finish(&in);
}

static struct error *has_constructor(struct runtime *runtime, const struct method_table *table, bool *has_one)
{
    *has_one = false;
    if (!token_row(table->token))
        return NULL;
    const struct metadata *metadata;
    CLEANUP(vector_deinit) token_list methods = {0};
    TRY(module_metadata(runtime, table->module, &metadata));
    TRY(metadata_type_methods(metadata, table->token, &methods));
    vector_foreach (method, &methods) {
        struct method_row row;
        TRY(metadata_method(metadata, *method, &row));
        *has_one |= strcmp(row.name, ".cctor") == 0;
    }
    return NULL;
}

struct error *class_state_read(struct runtime *runtime, uint64_t method_table, enum class_state *state)
{
    TRY(feature_require(runtime, FEATURE_STATICS));
    struct method_table table;
    bool has_one;
    TRY(method_table_read(runtime, method_table, &table));
    TRY(has_constructor(runtime, &table, &has_one));
    READER(in, runtime);
    uint64_t flags = read_field(&in, read_field(&in, method_table, MethodTable_AuxiliaryData),
                                MethodTableAuxiliaryData_Flags);
    *state = !has_one                 ? CLASS_HAS_NO_CONSTRUCTOR
             : flags & HAS_INIT_ERROR ? CLASS_FAILED
             : flags & IS_INITIALIZED ? CLASS_INITIALIZED
                                      : CLASS_PENDING;
    return reader_finish(&in);
}
