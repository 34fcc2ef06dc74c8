#include "contracts/stubs.h"

#include "contracts/call_counting.h"
#include "contracts/feature_checks.h"
#include "contracts/method_desc.h"
#include "contracts/precode.h"
#include "contracts/reader.h"
#include "contracts/stub_heap.h"

#include <inttypes.h>

static const char *const stub_names[STUB_KIND_COUNT] = {
    [STUB_UNKNOWN] = "unknown",
    [STUB_FIXUP_PRECODE] = "fixup-precode",
    [STUB_PRECODE] = "stub-precode",
    [STUB_PINVOKE_PRECODE] = "pinvoke-precode",
    [STUB_RETURN_BUFFER_PRECODE] = "return-buffer-precode",
    [STUB_REVERSE_PINVOKE_PRECODE] = "reverse-pinvoke-precode",
    [STUB_INTERPRETER_PRECODE] = "interpreter-precode",
    [STUB_JUMP] = "jump",
    [STUB_DYNAMIC_HELPER] = "dynamic-helper",
    [STUB_DISPATCH] = "interface-dispatch",
    [STUB_RESOLVE] = "interface-resolve",
    [STUB_LOOKUP] = "interface-lookup",
    [STUB_VTABLE] = "vtable-call",
    [STUB_CALL_COUNTING] = "call-counting",
    [STUB_WRAPPER] = "wrapper",
    [STUB_SHUFFLE] = "shuffle-thunk",
    [STUB_CALL_THUNK] = "call-thunk",
};

const char *stub_kind_name(enum stub_kind kind)
{
    return stub_names[kind];
}

// The runtime's numbers for the kinds differ between its versions.
static enum stub_kind decode_kind(struct reader *in, uint64_t code)
{
    static const struct {
        enum layout_entry code;
        enum stub_kind kind;
    } kinds[] = {
        {Global_StubKindJump, STUB_JUMP},
        {Global_StubKindDynamicHelper, STUB_DYNAMIC_HELPER},
        {Global_StubKindStubPrecode, STUB_PRECODE},
        {Global_StubKindFixupPrecode, STUB_FIXUP_PRECODE},
        {Global_StubKindDispatch, STUB_DISPATCH},
        {Global_StubKindResolve, STUB_RESOLVE},
        {Global_StubKindLookup, STUB_LOOKUP},
        {Global_StubKindVtable, STUB_VTABLE},
        {Global_StubKindCallCounting, STUB_CALL_COUNTING},
        {Global_StubKindWrapper, STUB_WRAPPER},
        {Global_StubKindShuffle, STUB_SHUFFLE},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (reader_has(in, kinds[i].code) && layout_value(in, kinds[i].code) == code)
            return kinds[i].kind;
    }
    return STUB_UNKNOWN;
}

static enum stub_kind kind_of_range(struct reader *in, const struct range_section *section)
{
    uint64_t list = read_field(in, section->address, RangeSection_RangeList);
    return decode_kind(in, read_field(in, list, CodeRangeMapRangeList_RangeListType));
}

struct error *stub_range_kind(struct runtime *runtime, const struct range_section *section,
                              enum stub_kind *kind)
{
    TRY(feature_require(runtime, FEATURE_STUB_KINDS));
    READER(in, runtime);
    *kind = kind_of_range(&in, section);
    return reader_finish(&in);
}

// The stub's data points to the code that it counts for.
static struct error *find_counting_stub(struct reader *in, const struct range_section *section,
                                        uint64_t address, struct stub *stub)
{
    uint32_t size = (uint32_t)layout_value(in, SizeOf_CallCountingStub);
    struct stub_slot slot;
    TRY(stub_slot_at(in->runtime, section, address, size, &slot));
    uint64_t code = slot.code ? read_field(in, slot.data, CallCountingStubData_TargetForMethod) : 0;
    TRY(reader_finish(in));
    *stub = (struct stub){0};
    if (!code)
        return NULL;
    *stub = (struct stub){.kind = STUB_CALL_COUNTING, .start = slot.code, .size = size};
    struct code_block counted;
    TRY(code_block_find(in->runtime, code, &counted));
    stub->method_desc = counted.start == code ? counted.method_desc : 0;
    return NULL;
}

static struct error *find_in_range(struct runtime *runtime, const struct range_section *section,
                                   uint64_t address, struct stub *stub)
{
    READER(in, runtime);
    CLEANUP(error_cleanup) struct error *kinds_off = feature_require(runtime, FEATURE_STUB_KINDS);
    enum stub_kind kind = kinds_off ? STUB_UNKNOWN : kind_of_range(&in, section);
    stub->kind = kind;
    TRY(reader_finish(&in));
    if (kind == STUB_CALL_COUNTING)
        return find_counting_stub(&in, section, address, stub);
    if (kind != STUB_PRECODE && kind != STUB_FIXUP_PRECODE && kind != STUB_UNKNOWN)
        return NULL;
    // Precodes are published, so they are found without the supplement too.
    struct stub precode;
    TRY(precode_find(runtime, section, address, &precode));
    if (!precode.kind && kind == STUB_UNKNOWN)
        return TAKE(kinds_off);
    *stub = precode;
    return NULL;
}

static struct error *find_in_code_heap(struct runtime *runtime, const struct code_block *block,
                                       struct stub *stub)
{
    stub->kind = STUB_UNKNOWN;
    TRY(feature_require(runtime, FEATURE_STUB_KINDS));
    READER(in, runtime);
    stub->kind = decode_kind(&in, block->stub_code);
    if (stub->kind == STUB_WRAPPER)
        stub->method_desc = read_field(&in, block->start, WrapperStub_MethodDesc);
    return reader_finish(&in);
}

// .NET 10 registers no range for its call-counting stubs or its stub heaps.
static struct error *find_unregistered(struct runtime *runtime, uint64_t address, struct stub *stub)
{
    READER(in, runtime);
    if (!reader_has(&in, SizeOf_Stub))
        return NULL;
    TRY(feature_require(runtime, FEATURE_STUB_KINDS));
    TRY(stub_heap_find(runtime, address, stub));
    const struct counting_stub *counting = NULL;
    if (!stub->kind)
        TRY(call_counting_stub_before(runtime, address, &counting));
    uint32_t size = (uint32_t)layout_value(&in, SizeOf_CallCountingStub);
    if (counting && address - counting->start < size)
        *stub = (struct stub){STUB_CALL_COUNTING, counting->start, size, counting->method_desc};
    return reader_finish(&in);
}

static struct error *find_unverified(struct runtime *runtime, const struct code_block *block,
                                     uint64_t address, struct stub *stub)
{
    switch (block->kind) {
    case BLOCK_RANGE_STUBS:
        return find_in_range(runtime, &block->section, address, stub);
    case BLOCK_HEAP_STUBS:
        return find_in_code_heap(runtime, block, stub);
    case BLOCK_OUTSIDE:
        return find_unregistered(runtime, address, stub);
    case BLOCK_CALL_THUNK:
        stub->kind = STUB_CALL_THUNK;
        return NULL;
    default:
        return NULL;
    }
}

struct error *stub_find(struct runtime *runtime, const struct code_block *block, uint64_t address,
                        struct stub *stub)
{
    *stub = (struct stub){0};
    struct error *error = find_unverified(runtime, block, address, stub);
    struct method_desc method = {0};
    if (!error && stub->method_desc)
        error = error_context(method_desc_verify(runtime, stub->method_desc, &method),
                              "cannot tell which method a stub leads to");
    if (error || method.is_vacant)
        stub->method_desc = 0;
    return error;
}

// Precodes are known by their published bytes, so their ranges test the supplement's numbering.
struct error *stub_kinds_check(struct runtime *runtime)
{
    CLEANUP(vector_deinit) range_section_list sections = {0};
    TRY(range_sections_list(runtime, &sections));
    READER(in, runtime);
    vector_foreach (section, &sections) {
        struct stub first = {0};
        if (section->kind == SECTION_STUBS)
            TRY(error_unless_fatal(precode_find(runtime, section, section->start, &first)));
        if (!first.kind)
            continue;
        enum stub_kind kind = kind_of_range(&in, section);
        TRY(reader_finish(&in));
        if (kind != (first.kind == STUB_FIXUP_PRECODE ? STUB_FIXUP_PRECODE : STUB_PRECODE))
            return error_new(ERROR_BAD_DATA,
                             "the precodes at 0x%" PRIx64 " are recorded as another kind of stub",
                             section->start);
    }
    return NULL;
}
