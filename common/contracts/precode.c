#include "contracts/precode.h"

#include "contracts/feature_checks.h"
#include "contracts/reader.h"

static const struct precode_shape {
    enum layout_entry size;
    enum layout_entry bytes;
    enum layout_entry ignored;
} fixup_shape = {PrecodeMachineDescriptor_FixupStubPrecodeSize, PrecodeMachineDescriptor_FixupBytes,
                 PrecodeMachineDescriptor_FixupIgnoredBytes},
  stub_shape = {PrecodeMachineDescriptor_StubPrecodeSize, PrecodeMachineDescriptor_StubBytes,
                PrecodeMachineDescriptor_StubIgnoredBytes};

static uint64_t machine_descriptor(struct reader *in)
{
    return field_address(in, layout_value(in, Global_PlatformMetadata),
                         PlatformMetadata_PrecodeMachineDescriptor);
}

struct error *stub_slot_at(struct runtime *runtime, const struct range_section *section, uint64_t address,
                           uint64_t size, struct stub_slot *slot)
{
    *slot = (struct stub_slot){0};
    READER(in, runtime);
    uint64_t page_size = read_field(&in, machine_descriptor(&in), PrecodeMachineDescriptor_StubCodePageSize);
    TRY(reader_finish(&in));
    if (!size || page_size < size)
        return error_new(ERROR_BAD_DATA, "the runtime's description of its precodes is damaged");
    uint64_t in_page_pair = (address - section->start) % (2 * page_size);
    uint64_t in_stub = in_page_pair % size;
    if (in_page_pair - in_stub + size <= page_size)
        *slot = (struct stub_slot){address - in_stub, address - in_stub + page_size};
    return NULL;
}

// Gives a slot only if its code has the shape.
static struct error *match(struct reader *in, const struct range_section *section, uint64_t address,
                           const struct precode_shape *shape, struct stub_slot *slot, uint32_t *size)
{
    uint64_t machine = machine_descriptor(in);
    *size = (uint32_t)read_field(in, machine, shape->size);
    TRY(reader_finish(in));
    TRY(stub_slot_at(in->runtime, section, address, *size, slot));
    for (uint32_t i = 0; i < *size && slot->code; i++) {
        if (!read_uint(in, field_address(in, machine, shape->ignored) + i, 1) &&
            read_uint(in, field_address(in, machine, shape->bytes) + i, 1) !=
                read_uint(in, slot->code + i, 1))
            slot->code = 0;
    }
    return reader_finish(in);
}

static void read_stub_precode(struct reader *in, uint64_t data, struct stub *stub)
{
    static const struct {
        enum layout_entry type;
        enum stub_kind kind;
    } kinds[] = {
        {PrecodeMachineDescriptor_StubPrecodeType, STUB_PRECODE},
        {PrecodeMachineDescriptor_PInvokeImportPrecodeType, STUB_PINVOKE_PRECODE},
        {PrecodeMachineDescriptor_ThisPointerRetBufPrecodeType, STUB_RETURN_BUFFER_PRECODE},
        {PrecodeMachineDescriptor_UMEntryPrecodeType, STUB_REVERSE_PINVOKE_PRECODE},
        {PrecodeMachineDescriptor_InterpreterPrecodeType, STUB_INTERPRETER_PRECODE},
    };
    uint64_t type = read_field(in, data, StubPrecodeData_Type);
    uint64_t parameter = read_field(in, data, StubPrecodeData_SecretParam);
    stub->kind = type ? STUB_UNKNOWN : STUB_NONE;
    for (size_t i = 0; i < COUNT_OF(kinds) && type; i++) {
        if (reader_has(in, kinds[i].type) && read_field(in, machine_descriptor(in), kinds[i].type) == type)
            stub->kind = kinds[i].kind;
    }
    if (stub->kind == STUB_PRECODE || stub->kind == STUB_PINVOKE_PRECODE)
        stub->method_desc = parameter;
    else if (stub->kind == STUB_RETURN_BUFFER_PRECODE)
        stub->method_desc = read_field(in, parameter, ThisPtrRetBufPrecodeData_MethodDesc);
}

struct error *precode_find(struct runtime *runtime, const struct range_section *section, uint64_t address,
                           struct stub *result)
{
    TRY(feature_require(runtime, FEATURE_PRECODES));
    READER(in, runtime);
    struct stub stub = {0};
    struct stub_slot slot;
    TRY(match(&in, section, address, &fixup_shape, &slot, &stub.size));
    if (slot.code) {
        // A whole page of code is written at once; a slot is in use when it has data.
        stub.method_desc = read_field(&in, slot.data, FixupPrecodeData_MethodDesc);
        stub.kind = stub.method_desc ? STUB_FIXUP_PRECODE : STUB_NONE;
    } else {
        TRY(match(&in, section, address, &stub_shape, &slot, &stub.size));
        if (slot.code)
            read_stub_precode(&in, slot.data, &stub);
    }
    TRY(reader_finish(&in));
    stub.start = slot.code;
    *result = stub.kind ? stub : (struct stub){0};
    return NULL;
}
