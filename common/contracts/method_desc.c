#include "contracts/method_desc.h"

#include "base/chain.h"
#include "contracts/ecma_metadata.h"
#include "contracts/execution_manager.h"
#include "contracts/feature_checks.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum {
    CLASS_MASK = 0x7,
    // Each of these adds a slot after the MethodDesc, in this order.
    HAS_NON_VTABLE_SLOT = 0x8,
    HAS_METHOD_IMPL = 0x10,
    HAS_NATIVE_CODE_SLOT = 0x20,
    HAS_ASYNC_DATA = 0x40,
};

enum { ASYNC_IS_VARIANT = 0x4, ASYNC_IS_THUNK = 0x10 };
enum { HAS_STABLE_ENTRY_POINT = 0x1000, HAS_PRECODE = 0x2000, IS_TIERED = 0x8000 };
enum {
    INSTANTIATION_KIND_MASK = 0x7,
    GENERIC_DEFINITION = 1,
    DYNAMIC_IS_IL_STUB = 0x8000,
    SLOTS_PER_VTABLE_CHUNK = 8
};

// A collected method leaves its name and signature dangling. What shows it is that its code is gone.
static struct error *find_vacancy(struct reader *in, struct method_desc *method)
{
    uint64_t code;
    struct code_block block = {0};
    TRY(method_first_code(in->runtime, method, &code));
    if (code)
        TRY(code_block_find(in->runtime, code, &block));
    method->is_vacant = code ? block.method_desc != method->address
                             : !read_field(in, method->address, DynamicMethodDesc_MethodName);
    return reader_finish(in);
}

struct error *method_desc_read(struct runtime *runtime, uint64_t address, struct method_desc *method)
{
    TRY(feature_require(runtime, FEATURE_TYPES));
    READER(in, runtime);
    uint64_t offset =
        read_field(&in, address, MethodDesc_ChunkIndex) * layout_value(&in, Global_MethodDescAlignment);
    *method = (struct method_desc){
        .address = address,
        .chunk = address - offset - layout_value(&in, SizeOf_MethodDescChunk),
        .slot = (uint16_t)read_field(&in, address, MethodDesc_Slot),
        .flags = (uint16_t)read_field(&in, address, MethodDesc_Flags),
        .state_flags = (uint16_t)read_field(&in, address, MethodDesc_Flags3AndTokenRemainder),
    };
    method->method_class = method->flags & CLASS_MASK;
    method->is_tiered = method->state_flags & IS_TIERED;
    if (method->method_class == METHOD_DYNAMIC)
        method->is_il_stub = read_field(&in, address, StoredSigMethodDesc_ExtendedFlags) & DYNAMIC_IS_IL_STUB;

    // The chunk has the high bits of the row, which its methods share.
    uint64_t low_bits = MIN(layout_value(&in, Global_MethodDescTokenRemainderBitCount), ROW_BITS);
    uint64_t row = read_field(&in, method->chunk, MethodDescChunk_FlagsAndTokenRange) << low_bits;
    row |= method->state_flags & ((1U << low_bits) - 1);
    method->token = make_token(TABLE_METHOD_DEF, token_row((uint32_t)row));

    uint64_t table = read_field(&in, method->chunk, MethodDescChunk_MethodTable);
    TRY(reader_finish(&in));
    TRY(method_table_read(runtime, table, &method->table));
    return method->method_class == METHOD_DYNAMIC && !method->is_il_stub ? find_vacancy(&in, method) : NULL;
}

// The size of a MethodDesc with these flags, counting only the slots that they name.
static uint64_t size_with_slots(struct reader *in, uint64_t flags)
{
    static const enum layout_entry sizes[] = {
        [METHOD_IL] = SizeOf_MethodDesc,
        [METHOD_FCALL] = SizeOf_FCallMethodDesc,
        [METHOD_PINVOKE] = SizeOf_PInvokeMethodDesc,
        [METHOD_EE_IMPL] = SizeOf_EEImplMethodDesc,
        [METHOD_ARRAY] = SizeOf_ArrayMethodDesc,
        [METHOD_INSTANTIATED] = SizeOf_InstantiatedMethodDesc,
        [METHOD_COM_INTEROP] = SizeOf_CLRToCOMCallMethodDesc,
        [METHOD_DYNAMIC] = SizeOf_DynamicMethodDesc,
    };
    return layout_value(in, sizes[flags & CLASS_MASK]) +
           (flags & HAS_NON_VTABLE_SLOT ? layout_value(in, SizeOf_NonVtableSlot) : 0) +
           (flags & HAS_METHOD_IMPL ? layout_value(in, SizeOf_MethodImpl) : 0) +
           (flags & HAS_NATIVE_CODE_SLOT ? layout_value(in, SizeOf_NativeCodeSlot) : 0) +
           (flags & HAS_ASYNC_DATA ? layout_value(in, SizeOf_AsyncMethodData) : 0);
}

static uint64_t read_optional_slot(struct reader *in, const struct method_desc *method, unsigned slot_flag)
{
    return read_pointer(in, method->address + size_with_slots(in, method->flags & (slot_flag - 1)));
}

static struct error *list_chunk(struct runtime *runtime, uint64_t chunk, address_list *methods)
{
    READER(in, runtime);
    // The count and the size are both stored less one.
    uint64_t method = chunk + layout_value(&in, SizeOf_MethodDescChunk);
    uint64_t end = method + (read_field(&in, chunk, MethodDescChunk_Size) + 1) *
                                layout_value(&in, Global_MethodDescAlignment);
    for (uint64_t left = read_field(&in, chunk, MethodDescChunk_Count) + 1; left; left--) {
        uint64_t next = method + size_with_slots(&in, read_field(&in, method, MethodDesc_Flags));
        TRY(reader_finish(&in));
        if (next > end)
            return error_new(ERROR_BAD_DATA, "the methods of the chunk at 0x%" PRIx64 " overrun it", chunk);
        TRY(vector_push(methods, method));
        method = next;
    }
    return NULL;
}

struct error *method_table_own_methods(struct runtime *runtime, const struct method_table *table,
                                       address_list *methods)
{
    READER(in, runtime);
    struct chain chain = {.name = "a type's list of methods"};
    uint64_t chunk = read_field(&in, table->ee_class, EEClass_MethodDescChunk);
    for (; chunk; chunk = read_field(&in, chunk, MethodDescChunk_Next)) {
        TRY(chain_step(&chain, chunk));
        TRY(list_chunk(runtime, chunk, methods));
    }
    return reader_finish(&in);
}

struct error *method_desc_verify(struct runtime *runtime, uint64_t address, struct method_desc *method)
{
    TRY(method_desc_read(runtime, address, method));
    CLEANUP(vector_deinit) address_list siblings = {0};
    TRY(list_chunk(runtime, method->chunk, &siblings));
    // A pointer can pass for an IL method, with its high bits as the slot. Edits add methods with no slot.
    bool has_sound_slot = method->method_class != METHOD_IL || method->slot < method->table.method_count ||
                          method->slot == UINT16_MAX;
    vector_foreach (sibling, &siblings) {
        if (*sibling == address && !method->table.is_free && has_sound_slot)
            return NULL;
    }
    return error_new(ERROR_BAD_DATA, "no MethodDesc begins at 0x%" PRIx64, address);
}

struct error *method_async_role(struct runtime *runtime, const struct method_desc *method,
                                enum async_role *role)
{
    *role = ASYNC_NONE;
    READER(in, runtime);
    if (!reader_has(&in, AsyncMethodData_Flags) || !(method->flags & HAS_ASYNC_DATA))
        return NULL;
    uint64_t data = method->address + size_with_slots(&in, method->flags & (HAS_ASYNC_DATA - 1));
    uint64_t flags = read_field(&in, data, AsyncMethodData_Flags);
    *role = flags & ASYNC_IS_THUNK ? ASYNC_THUNK : flags & ASYNC_IS_VARIANT ? ASYNC_BODY : ASYNC_NONE;
    return reader_finish(&in);
}

struct error *method_instantiation(struct runtime *runtime, const struct method_desc *method,
                                   struct type_list *arguments)
{
    *arguments = (struct type_list){0};
    READER(in, runtime);
    if (method->method_class != METHOD_INSTANTIATED ||
        (read_field(&in, method->address, InstantiatedMethodDesc_Flags2) & INSTANTIATION_KIND_MASK) ==
            GENERIC_DEFINITION)
        return reader_finish(&in);
    arguments->address = read_field(&in, method->address, InstantiatedMethodDesc_PerInstInfo);
    if (arguments->address)
        arguments->count = (uint32_t)read_field(&in, method->address, InstantiatedMethodDesc_NumGenericArgs);
    return reader_finish(&in);
}

static struct error *read_row(struct runtime *runtime, const struct method_desc *method,
                              struct method_row *row)
{
    const struct metadata *metadata;
    TRY(module_metadata(runtime, method->table.module, &metadata));
    return metadata_method(metadata, method->token, row);
}

struct error *method_signature(struct runtime *runtime, const struct method_desc *method,
                               struct span *signature)
{
    if (method->method_class != METHOD_DYNAMIC && method->method_class != METHOD_ARRAY) {
        struct method_row row;
        TRY(read_row(runtime, method, &row));
        *signature = row.signature;
        return NULL;
    }
    READER(in, runtime);
    uint64_t address = read_field(&in, method->address, StoredSigMethodDesc_Sig);
    uint64_t size = read_field(&in, method->address, StoredSigMethodDesc_cSig);
    TRY(reader_finish(&in));
    return fallback_view(runtime->files, address, (size_t)MIN(size, UINT16_MAX), signature);
}

static struct error *read_dynamic_name(struct runtime *runtime, const struct method_desc *method,
                                       struct text *name)
{
    READER(in, runtime);
    if (method->is_vacant)
        return error_new(ERROR_NOT_FOUND, "the dynamic method at 0x%" PRIx64 " has been collected",
                         method->address);
    read_utf8(&in, read_field(&in, method->address, DynamicMethodDesc_MethodName), name);
    return reader_finish(&in);
}

struct error *method_simple_name(struct runtime *runtime, const struct method_desc *method, struct text *name)
{
    if (method->method_class == METHOD_DYNAMIC)
        return read_dynamic_name(runtime, method, name);
    if (method->method_class == METHOD_ARRAY) {
        static const char *const names[] = {"Get", "Set", "Address", ".ctor"};
        text_append(name,
                    names[MIN((uint16_t)(method->slot - method->table.virtual_count), COUNT_OF(names) - 1)]);
        return NULL;
    }
    struct method_row row;
    TRY(read_row(runtime, method, &row));
    text_append(name, row.name);
    return NULL;
}

struct error *method_table_slot_count(struct runtime *runtime, const struct method_table *table,
                                      uint32_t *count)
{
    READER(in, runtime);
    *count = table->virtual_count;
    if (table->canonical == table->address && !table->is_free)
        *count += (uint32_t)read_field(&in, table->ee_class, EEClass_NumNonVirtualSlots);
    return reader_finish(&in);
}

struct error *method_table_slot(struct runtime *runtime, const struct method_table *table, uint32_t slot,
                                uint64_t *entry)
{
    READER(in, runtime);
    if (slot < table->virtual_count) {
        uint64_t chunks = table->address + layout_value(&in, SizeOf_MethodTable);
        *entry = read_element(&in, read_element(&in, chunks, slot / SLOTS_PER_VTABLE_CHUNK),
                              slot % SLOTS_PER_VTABLE_CHUNK);
    } else {
        // These slots run backwards.
        uint64_t auxiliary = read_field(&in, table->address, MethodTable_AuxiliaryData);
        int16_t offset =
            (int16_t)read_field(&in, auxiliary, MethodTableAuxiliaryData_OffsetToNonVirtualSlots);
        *entry = read_pointer(&in, auxiliary + (uint64_t)offset -
                                       (slot - table->virtual_count + 1) * pointer_size(&in));
    }
    return reader_finish(&in);
}

struct error *method_entry_point(struct runtime *runtime, const struct method_desc *method, uint64_t *entry)
{
    if (!(method->flags & HAS_NON_VTABLE_SLOT))
        return method_table_slot(runtime, &method->table, method->slot, entry);
    READER(in, runtime);
    *entry = read_optional_slot(&in, method, HAS_NON_VTABLE_SLOT);
    return reader_finish(&in);
}

struct error *method_first_code(struct runtime *runtime, const struct method_desc *method, uint64_t *code)
{
    *code = 0;
    READER(in, runtime);
    if (method->flags & HAS_NATIVE_CODE_SLOT)
        *code = read_optional_slot(&in, method, HAS_NATIVE_CODE_SLOT);
    else if ((method->state_flags & (HAS_STABLE_ENTRY_POINT | HAS_PRECODE)) == HAS_STABLE_ENTRY_POINT)
        return method_entry_point(runtime, method, code);
    return reader_finish(&in);
}
