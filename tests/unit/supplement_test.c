// Supplemented layouts are used only for their runtime, and only where they fit its memory.
#include "support/fake_code.h"
#include "support/fake_host.h"

// .NET 10 publishes no list of heaps. These are the offsets measured on its x64 builds.
static uint64_t start_net10(void)
{
    fake_runtime_init(x64_model);
    publish_format(0);
    publish_contract("ExecutionManager", json_integer(2));
    publish_global("RuntimeProductVersionString", json_string("10.0.0"));
    publish_global("GCInfoVersion", json_integer(4));
    publish_global("EEJitManagerAddress", NULL);
    hide_field("CodeHeap.HeapType");
    hide_field_at("EEJitManager.AllCodeHeaps", 16);
    hide_field_at("CodeHeapListNode.Heap", 8);
    hide_field_at("LoaderCodeHeap.LoaderHeap", 8);
    hide_field_at("ExplicitControlLoaderHeap.AllocPtr", 8);
    hide_field_at("ExplicitControlLoaderHeap.CommittedEnd", 16);
    hide_field_at("ExplicitControlLoaderHeap.ReservedEnd", 24);
    hide_field_at("HostCodeHeap.BaseAddress", 24);
    hide_field_at("HostCodeHeap.CurrentAddress", 32);
    uint64_t manager = memory_reserve();
    memory_zero(manager, 128);
    return manager;
}

TEST(net10_heaps_are_told_apart_by_their_back_pointers)
{
    uint64_t manager = start_net10();
    struct fake_heap loader = fake_heap_add(manager, HEAP_TYPE_LOADER, RANGE_COLLECTIBLE);
    struct fake_heap host = fake_heap_add(manager, HEAP_TYPE_HOST, RANGE_COLLECTIBLE);
    memory_write_pointer(host.address + 8, host.node);
    memory_write_pointer(host.address + 16, manager);

    struct answer *answer = run_json("codeheaps");
    assert_complete(answer);
    ck_assert_str_eq(string_at(answer_item(answer, "heaps", 0, 2), "kind"), "host");
    ck_assert_str_eq(string_at(answer_item(answer, "heaps", 1, 2), "kind"), "loader");
    ck_assert_uint_eq(address_at(answer_item(answer, "heaps", 1, 2), "address"), loader.address);
    ck_assert_uint_eq(number_at(answer_item(answer, "heaps", 1, 2), "used"), FAKE_HEAP_ALLOCATED);
}

TEST(a_moved_heap_list_turns_code_heaps_off)
{
    uint64_t manager = start_net10();
    hide_field_at("EEJitManager.AllCodeHeaps", 24);
    fake_heap_add(manager, HEAP_TYPE_LOADER, 0);
    assert_failed(run_json("codeheaps"), STATUS_FAILED, "bad_data", "net10-x64 supplement does not fit");
}

TEST(a_moved_loader_heap_turns_code_heaps_off)
{
    uint64_t manager = start_net10();
    hide_field_at("LoaderCodeHeap.LoaderHeap", 16);
    fake_heap_add(manager, HEAP_TYPE_LOADER, 0);
    assert_failed(run_json("codeheaps"), STATUS_FAILED, "bad_data", "net10-x64 supplement does not fit");
}

TEST(usage_that_does_not_fit_is_null_and_the_heap_is_still_listed)
{
    fake_runtime_init(x64_model);
    hide_field("ExplicitControlLoaderHeap.AllocPtr");
    hide_field("ExplicitControlLoaderHeap.CommittedEnd");
    hide_field("ExplicitControlLoaderHeap.ReservedEnd");
    struct fake_heap heap = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
    memory_zero(heap.address + offset_of("LoaderCodeHeap.LoaderHeap"), 128);

    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "net11-x64 supplement does not fit");
    const json_t *listed = answer_item(answer, "heaps", 0, 1);
    ck_assert_uint_eq(address_at(listed, "start"), heap.start);
    assert_null_at(listed, "used");
    assert_null_at(listed, "committed");
}

TEST(an_unknown_major_version_borrows_no_supplement)
{
    fake_heap_add(start_net10(), HEAP_TYPE_LOADER, 0);
    publish_global("RuntimeProductVersionString", json_string("100.0.0"));
    assert_failed(run_json("codeheaps"), STATUS_FAILED, "unsupported", "EEJitManager.AllCodeHeaps");
}
