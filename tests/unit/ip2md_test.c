// The ip2md command, on code that a real runtime cannot be made to have.
#include "support/fake_code.h"
#include "support/fake_host.h"
#include "support/fake_method.h"

static struct fake_heap start_with_heap(void)
{
    fake_runtime_init(x64_model);
    return fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
}

static const json_t *look_up_completely(uint64_t address)
{
    struct answer *answer = run_json("ip2md %" PRIx64, address);
    assert_complete(answer);
    return answer_item(answer, "results", 0, 1);
}

TEST(results_come_in_input_order_and_a_body_ends_where_its_gc_info_says)
{
    struct fake_heap heap = start_with_heap();
    uint64_t module = fake_module_add();
    uint64_t purr = fake_body_add(&heap, 0x44, 0x321, fake_method_add(module, 1));
    uint64_t nap = fake_body_add(&heap, 0x400, 0x20, fake_method_add(module, 2));
    const struct {
        uint64_t address;
        const char *kind;
        const char *method;
        uint64_t start;
    } expected[] = {
        {nap, "jit", "Zoo.Cat.Nap(Int32)", nap},
        {purr + 0x320, "jit", "Zoo.Cat.Purr(Int32)", purr},
        {purr + 0x321, "gap"},
        {purr - 1, "gap"},
        {0x1234, "unmapped"},
    };
    CLEANUP(text_deinit) struct text operands = {0};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        text_printf(&operands, " %s%" PRIx64, i % 2 ? "0x" : "", expected[i].address);

    struct answer *answer = run_json("IP2MD%s", text_string(&operands));
    assert_complete(answer);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const json_t *result = answer_item(answer, "results", i, COUNT_OF(expected));
        ck_assert_uint_eq(address_at(result, "address"), expected[i].address);
        ck_assert_str_eq(string_at(result, "kind"), expected[i].kind);
        if (expected[i].method) {
            ck_assert_str_eq(string_at(result, "method"), expected[i].method);
            ck_assert_uint_eq(address_at(result, "start"), expected[i].start);
        } else {
            assert_null_at(result, "method");
            assert_null_at(result, "start");
        }
    }
}

TEST(interpreted_code_is_read_through_its_own_header)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap =
        fake_heap_add(fake_manager_add("InterpreterJitManagerAddress"), HEAP_TYPE_LOADER, RANGE_INTERPRETER);
    uint64_t method = fake_method_add(fake_module_add(), 1);
    uint64_t start = fake_body_add(&heap, 0x40, 0x300, method);
    const json_t *result = look_up_completely(start + 0x2ff);
    ck_assert_str_eq(string_at(result, "kind"), "interpreted");
    ck_assert_str_eq(string_at(result, "method"), "Zoo.Cat.Purr(Int32)");
    ck_assert_uint_eq(address_at(result, "method_desc"), method);
    ck_assert_uint_eq(address_at(result, "start"), start);
    ck_assert_uint_eq(address_at(result, "heap"), heap.address);
    ck_assert_uint_eq(number_at(result, "offset"), 0x2ff);

    hide_field("InterpreterRealCodeHeader.MethodDesc");
    struct answer *answer = run_json("ip2md %" PRIx64, start);
    assert_partial(answer, "InterpreterRealCodeHeader.MethodDesc");
    assert_null_at(answer_item(answer, "results", 0, 1), "method");
}

TEST(an_address_in_a_handler_gives_its_funclet)
{
    struct fake_heap heap = start_with_heap();
    uint64_t start = fake_body_add(&heap, 0x40, 0x100, fake_method_add(fake_module_add(), 1));
    uint64_t header = memory_read_uint(start - 8, 8);
    static const uint32_t begins[] = {0x40, 0xc0, 0x100}; // from the heap's base
    put_uint(header, "RealCodeHeader.NumUnwindInfos", COUNT_OF(begins), 4);
    uint64_t function = header + offset_of("RealCodeHeader.UnwindInfos");
    for (size_t i = 0; i < COUNT_OF(begins); i++, function += offset_of("RuntimeFunction.!"))
        put_uint(function, "RuntimeFunction.BeginAddress", begins[i], 4);

    const json_t *result = look_up_completely(start + 0x7f);
    ck_assert_uint_eq(address_at(result, "start"), start);
    ck_assert_ptr_null(json_object_get(result, "funclet_start"));
    ck_assert_uint_eq(address_at(look_up_completely(start + 0x80), "funclet_start"), start + 0x80);
    result = look_up_completely(start + 0xff);
    ck_assert_uint_eq(address_at(result, "start"), start);
    ck_assert_uint_eq(address_at(result, "funclet_start"), start + 0xc0);
}

TEST(a_stub_block_is_known_by_the_published_number)
{
    struct fake_heap heap = start_with_heap();
    const json_t *result = look_up_completely(fake_stub_block_add(&heap, 0x40, 0x40, STUB_CODE_JUMP) + 8);
    ck_assert_str_eq(string_at(result, "kind"), "stub");
    ck_assert_str_eq(string_at(result, "stub"), "jump");
    assert_null_at(result, "method");
}

TEST(a_cyclic_fragment_list_spoils_only_the_addresses_that_reach_the_cycle)
{
    struct fake_heap heap = start_with_heap();
    uint64_t start = fake_body_add(&heap, 0x40, 0x20, fake_method_add(fake_module_add(), 1));
    fake_section_add(0x40000, 0x41000, RANGE_STUB_LIST);
    uint64_t fragment = fake_first_fragment(0x40000);
    put_pointer(fragment, "RangeSectionFragment.Next", fragment | 1);

    struct answer *answer = run_json("ip2md 42000 %" PRIx64, start);
    assert_partial(answer, "cyclic");
    ck_assert_str_eq(string_at(answer_item(answer, "results", 0, 2), "kind"), "unknown");
    assert_null_at(answer_item(answer, "results", 0, 2), "method");
    ck_assert_str_eq(string_at(answer_item(answer, "results", 1, 2), "method"), "Zoo.Cat.Purr(Int32)");
}

TEST(an_unreadable_method_still_has_its_start)
{
    struct fake_heap heap = start_with_heap();
    uint64_t method = memory_reserve();
    uint64_t start = fake_body_add(&heap, 0x40, 0x20, method);
    struct answer *answer = run_json("ip2md %" PRIx64, start + 1);
    assert_partial(answer, "cannot read memory");
    ck_assert_uint_eq(address_at(answer_item(answer, "results", 0, 1), "start"), start);
    ck_assert_uint_eq(address_at(answer_item(answer, "results", 0, 1), "method_desc"), method);
}

TEST(wrong_usage_has_status_2)
{
    fake_runtime_init(x64_model);
    assert_failed(run_json("ip2md"), 2, "usage", "Usage: ip2md");
    assert_failed(run_json("ip2md -bogus 1"), 2, "usage", "-bogus");
    assert_failed(run_json("ip2md 12g4"), 2, "usage", "12g4");
    assert_failed(run_json("ip2md 10000000000000000"), 2, "usage", "64 bits");
    assert_failed(run_json("ip2md '12"), 2, "usage", "unclosed");
    assert_failed(run_json("ip3md 12"), 2, "usage", "ip3md");
}
