// Which features a runtime's descriptor turns on, and what the user is told about the others.
#include "contracts/feature_checks.h"
#include "contracts/reader.h"
#include "support/fake_runtime.h"
#include "support/test.h"

TEST(a_missing_field_turns_off_its_feature_and_those_that_need_it)
{
    fake_runtime_init(x64_model);
    assert_ok(feature_require(fake_runtime_open(), FEATURE_CODE_HEAPS));
    hide_field("CodeHeapListNode.MapBase");
    struct runtime *runtime = fake_runtime_open();
    assert_fails(feature_require(runtime, FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED,
                 "CodeHeapListNode.MapBase");
    assert_fails(feature_require(runtime, FEATURE_CODE_HEAPS), ERROR_UNSUPPORTED, "CodeHeapListNode.MapBase");
    assert_ok(feature_require(runtime, FEATURE_TYPES));
}

TEST(a_missing_size_or_global_is_named)
{
    fake_runtime_init(x64_model);
    hide_field("MethodDescChunk.!");
    publish_global("StubCodeBlockLast", NULL);
    struct runtime *runtime = fake_runtime_open();
    assert_fails(feature_require(runtime, FEATURE_TYPES), ERROR_UNSUPPORTED, "size of MethodDescChunk");
    assert_fails(feature_require(runtime, FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED, "StubCodeBlockLast");
}

TEST(a_global_that_is_no_number_counts_as_missing)
{
    fake_runtime_init(x64_model);
    publish_global("StubCodeBlockLast", json_string("15 or so"));
    assert_fails(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED,
                 "StubCodeBlockLast");
}

TEST(a_missing_field_is_never_read_at_offset_zero)
{
    fake_runtime_init(x64_model);
    hide_field("CodeHeap.HeapType");
    uint64_t heap = memory_add_pointer(1);
    READER(in, fake_runtime_open());
    ck_assert_uint_eq(read_field(&in, heap, CodeHeap_HeapType), 0);
    assert_fails(reader_finish(&in), ERROR_UNSUPPORTED, "CodeHeap.HeapType");
}

TEST(execution_manager_2_is_c1)
{
    fake_runtime_init(x64_model);
    assert_ok(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP));
    publish_format(0);
    publish_contract("ExecutionManager", json_integer(2));
    assert_ok(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP));
}

// Version 1 has another nibble map, so reading it as c1 would give wrong answers.
TEST(execution_manager_1_is_not_c1)
{
    fake_runtime_init(x64_model);
    publish_format(0);
    publish_contract("ExecutionManager", json_integer(1));
    assert_fails(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED,
                 "version 1 of the ExecutionManager");
}

TEST(execution_manager_c2_is_not_2)
{
    fake_runtime_init(x64_model);
    publish_contract("ExecutionManager", json_string("c2"));
    assert_fails(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED,
                 "version c2 of the ExecutionManager");
}

TEST(a_missing_contract_is_named)
{
    fake_runtime_init(x64_model);
    publish_contract("Loader", NULL);
    struct runtime *runtime = fake_runtime_open();
    assert_fails(feature_require(runtime, FEATURE_MODULES), ERROR_UNSUPPORTED, "Loader contract");
    assert_ok(feature_require(runtime, FEATURE_CODE_LOOKUP));
}

TEST(code_of_another_cpu_or_gc_info_format_is_not_guessed_at)
{
    fake_runtime_init(x64_model);
    publish_global("GCInfoVersion", json_integer(6));
    assert_fails(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED,
                 "GC info format 6");
    fake_runtime_init(x64_model);
    publish_global("Architecture", json_string("riscv64"));
    assert_fails(feature_require(fake_runtime_open(), FEATURE_CODE_LOOKUP), ERROR_UNSUPPORTED, "riscv64");
}

TEST(a_runtime_without_its_first_type_is_still_starting)
{
    fake_runtime_init(x64_model);
    publish_global("FreeObjectMethodTable", json_integer((json_int_t)memory_add_pointer(0)));
    struct target *target = memory_create_target();
    struct runtime *runtime;
    assert_fails(fake_runtime_open_on(target, &runtime), ERROR_NOT_READY, "still starting");
    target_destroy(target);
}
