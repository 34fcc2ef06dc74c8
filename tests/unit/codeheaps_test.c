// The codeheaps command, on heaps that a real runtime cannot be made to have.
#include "support/fake_code.h"
#include "support/fake_host.h"
#include "support/fake_method.h"

static struct fake_heap add_heap(uint8_t type)
{
    return fake_heap_add(fake_jit_manager(), type, 0);
}

static const json_t *expect_heap(const struct answer *answer, size_t index, size_t count,
                                 const struct fake_heap *heap, const char *kind)
{
    const json_t *listed = answer_item(answer, "heaps", index, count);
    ck_assert_str_eq(string_at(listed, "kind"), kind);
    ck_assert_uint_eq(address_at(listed, "address"), heap->address);
    ck_assert_uint_eq(address_at(listed, "start"), heap->start);
    ck_assert_uint_eq(address_at(listed, "end"), heap->start + FAKE_HEAP_SIZE);
    return listed;
}

TEST(an_empty_list_is_a_complete_answer)
{
    fake_runtime_init(x64_model);
    struct answer *answer = run_json("codeheaps");
    assert_complete(answer);
    ck_assert_str_eq(string_at(answer->json, "command"), "codeheaps");
    const json_t *heaps = json_object_get(answer->json, "heaps");
    ck_assert(json_is_array(heaps) && !json_array_size(heaps));
}

TEST_EACH(loader_and_host_heaps_are_listed_with_their_sizes, MODEL_COUNT)
{
    fake_runtime_init(all_models[_i]);
    struct fake_heap loader = add_heap(HEAP_TYPE_LOADER);
    struct fake_heap host = fake_heap_add(fake_jit_manager(), HEAP_TYPE_HOST, RANGE_COLLECTIBLE);
    fake_body_add(&loader, 0x10, 0x30, memory_reserve());
    fake_stub_block_add(&loader, 0x80, 0x40, STUB_CODE_BLOCK_LAST);
    fake_body_add(&loader, 0x100, 0x1000, memory_reserve());
    fake_body_add(&host, 0x20, 0x30, memory_reserve());

    struct answer *answer = run_json("codeheaps");
    assert_complete(answer);
    const json_t *listed = expect_heap(answer, 0, 2, &host, "host");
    ck_assert_uint_eq(number_at(listed, "methods"), 1);
    ck_assert_uint_eq(address_at(listed, "current"), host.start + FAKE_HEAP_COMMITTED);
    ck_assert(json_is_true(json_object_get(listed, "collectible")));
    listed = expect_heap(answer, 1, 2, &loader, "loader");
    ck_assert_uint_eq(number_at(listed, "methods"), 2);
    ck_assert_uint_eq(number_at(listed, "reserved"), FAKE_HEAP_SIZE);
    ck_assert_uint_eq(number_at(listed, "committed"), FAKE_HEAP_COMMITTED);
    ck_assert_uint_eq(number_at(listed, "used"), FAKE_HEAP_ALLOCATED);
    ck_assert(json_is_false(json_object_get(listed, "collectible")));
    ck_assert_uint_eq(number_at(json_object_get(answer->json, "totals"), "methods"), 3);
}

TEST_EACH(the_walk_goes_on_after_an_unknown_heap, 2)
{
    fake_runtime_init(x64_model);
    struct fake_heap after = add_heap(HEAP_TYPE_LOADER);
    struct fake_heap unknown = add_heap(_i ? 0xff : 2);
    fake_body_add(&unknown, 0x10, 0x30, memory_reserve());

    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "unknown kind");
    const json_t *listed = expect_heap(answer, 0, 2, &unknown, "unknown");
    ck_assert_uint_eq(number_at(listed, "methods"), 1);
    assert_null_at(listed, "used");
    ck_assert_uint_eq(number_at(expect_heap(answer, 1, 2, &after, "loader"), "used"), FAKE_HEAP_ALLOCATED);
}

TEST_EACH(a_cyclic_list_gives_each_heap_once, 3)
{
    fake_runtime_init(x64_model);
    struct fake_heap heaps[3];
    for (size_t i = 3; i--;)
        heaps[i] = add_heap(HEAP_TYPE_LOADER);
    put_pointer(heaps[2].node, "CodeHeapListNode.Next", heaps[_i].node);

    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "cyclic");
    for (size_t i = 0; i < 3; i++)
        expect_heap(answer, i, 3, &heaps[i], "loader");
}

TEST(an_unreadable_node_keeps_the_heaps_before_it)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = add_heap(HEAP_TYPE_LOADER);
    put_pointer(heap.node, "CodeHeapListNode.Next", memory_reserve());
    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "cannot read memory");
    expect_heap(answer, 0, 1, &heap, "loader");

    answer = run_text("codeheaps");
    ck_assert_int_eq(answer->outcome.status, 3);
    assert_contains(text_string(&answer->output), "loader");
    assert_contains(text_string(&answer->warnings), "cannot read memory");
}

TEST(an_unreadable_heap_is_left_out_and_the_walk_goes_on)
{
    fake_runtime_init(x64_model);
    struct fake_heap after = add_heap(HEAP_TYPE_HOST);
    memory_forget(add_heap(HEAP_TYPE_LOADER).address + offset_of("CodeHeap.HeapType"), 1);
    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "cannot read memory");
    expect_heap(answer, 0, 1, &after, "host");
}

TEST(a_hole_in_the_nibble_map_makes_the_count_partial)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = add_heap(HEAP_TYPE_LOADER);
    fake_body_add(&heap, 0x10, 0x30, memory_reserve());
    fake_body_add(&heap, 0x810, 0x30, memory_reserve());
    memory_forget(heap.units + 0x800 / 256 * sizeof(uint32_t), 4);
    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "cannot read memory");
    ck_assert_uint_eq(number_at(answer_item(answer, "heaps", 0, 1), "methods"), 1);
}

TEST(interpreter_heaps_follow_the_jit_heaps)
{
    fake_runtime_init(x64_model);
    struct fake_heap compiled = add_heap(HEAP_TYPE_LOADER);
    uint64_t manager = fake_manager_add("InterpreterJitManagerAddress");
    struct fake_heap interpreted = fake_heap_add(manager, HEAP_TYPE_LOADER, RANGE_INTERPRETER);
    uint64_t start = fake_body_add(&interpreted, 0x40, 0x123, fake_method_add(fake_module_add(), 1));

    struct answer *answer = run_json("codeheaps -methods");
    assert_complete(answer);
    ck_assert_uint_eq(address_at(answer_item(answer, "managers", 1, 2), "address"), manager);
    ck_assert_str_eq(string_at(expect_heap(answer, 0, 2, &compiled, "loader"), "manager"), "jit");
    ck_assert_str_eq(string_at(expect_heap(answer, 1, 2, &interpreted, "loader"), "manager"), "interpreter");
    const json_t *body = answer_item(answer, "bodies", 0, 1);
    ck_assert_uint_eq(address_at(body, "start"), start);
    ck_assert_uint_eq(number_at(body, "size"), 0x123);
    ck_assert_str_eq(string_at(body, "kind"), "interpreted");
    ck_assert_str_eq(string_at(body, "method"), "Zoo.Cat.Purr(Int32)");
}

TEST(an_interpreter_that_has_not_started_has_no_manager)
{
    fake_runtime_init(x64_model);
    publish_global("InterpreterJitManagerAddress", json_integer((json_int_t)memory_add_pointer(0)));
    struct answer *answer = run_json("codeheaps");
    assert_complete(answer);
    ck_assert_uint_eq(address_at(answer_item(answer, "managers", 0, 1), "address"), fake_jit_manager());
}

// Frees 0x1000 bytes at 0x1000 and 0x2400 at 0x4000, and gives the second block.
static uint64_t add_free_blocks(const struct fake_heap *heap)
{
    uint64_t first = heap->start + 0x1000;
    uint64_t second = heap->start + 0x4000;
    put_pointer(heap->address, "HostCodeHeap.FreeList", first);
    put_pointer(first, "HostCodeHeapBlock.Size", 0x1000);
    put_pointer(first, "HostCodeHeapBlock.Next", second);
    put_pointer(second, "HostCodeHeapBlock.Size", 0x2400);
    put_pointer(second, "HostCodeHeapBlock.Next", 0);
    return second;
}

TEST(free_blocks_of_a_host_heap_are_not_used)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = add_heap(HEAP_TYPE_HOST);
    add_free_blocks(&heap);
    struct answer *answer = run_json("codeheaps");
    assert_complete(answer);
    ck_assert_uint_eq(number_at(answer_item(answer, "heaps", 0, 1), "committed"), FAKE_HEAP_COMMITTED);
    ck_assert_uint_eq(number_at(answer_item(answer, "heaps", 0, 1), "used"), FAKE_HEAP_COMMITTED - 0x3400);
}

TEST_EACH(a_cyclic_or_oversized_free_block_spoils_only_its_heap, 2)
{
    fake_runtime_init(x64_model);
    add_heap(HEAP_TYPE_LOADER);
    struct fake_heap heap = add_heap(HEAP_TYPE_HOST);
    uint64_t block = add_free_blocks(&heap);
    if (_i)
        put_pointer(block, "HostCodeHeapBlock.Size", FAKE_HEAP_SIZE);
    else
        put_pointer(block, "HostCodeHeapBlock.Next", block);
    struct answer *answer = run_json("codeheaps");
    assert_partial(answer, "bookkeeping");
    assert_null_at(expect_heap(answer, 0, 2, &heap, "host"), "used");
    ck_assert_uint_eq(number_at(answer_item(answer, "heaps", 1, 2), "used"), FAKE_HEAP_ALLOCATED);
}

TEST(statistics_give_the_free_and_the_largest_free_bytes_of_host_heaps)
{
    fake_runtime_init(x64_model);
    struct fake_heap holed = add_heap(HEAP_TYPE_HOST);
    add_free_blocks(&holed);
    add_heap(HEAP_TYPE_LOADER);
    add_heap(HEAP_TYPE_HOST);
    struct answer *answer = run_json("codeheaps -stat");
    assert_complete(answer);
    const json_t *listed = answer_item(answer, "host_heaps", 0, 2);
    ck_assert_uint_eq(address_at(listed, "address"), holed.address);
    ck_assert_uint_eq(number_at(listed, "used"), FAKE_HEAP_COMMITTED - 0x3400);
    ck_assert_uint_eq(number_at(listed, "free"), 0x3400);
    ck_assert_uint_eq(number_at(listed, "largest_free"), 0x2400);
    ck_assert_uint_eq(number_at(listed, "free_blocks"), 2);
    ck_assert_uint_eq(number_at(answer_item(answer, "host_heaps", 1, 2), "largest_free"), 0);
}

TEST(a_damaged_free_list_leaves_its_numbers_unknown)
{
    fake_runtime_init(x64_model);
    add_heap(HEAP_TYPE_LOADER);
    struct fake_heap heap = add_heap(HEAP_TYPE_HOST);
    uint64_t block = add_free_blocks(&heap);
    put_pointer(block, "HostCodeHeapBlock.Next", block);
    struct answer *answer = run_json("codeheaps -stat");
    assert_partial(answer, "bookkeeping");
    assert_null_at(answer_item(answer, "host_heaps", 0, 1), "largest_free");
    assert_null_at(json_object_get(answer->json, "totals"), "overhead");
}

TEST(a_method_that_cannot_be_read_still_counts_in_every_table)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = add_heap(HEAP_TYPE_LOADER);
    uint64_t method = fake_method_add(fake_module_add(), 1);
    fake_method_set_first_code(method, fake_body_add(&heap, 0x40, 0x20, method));
    fake_body_add(&heap, 0x100, 0x70, memory_reserve());
    struct answer *answer = run_json("codeheaps -stat");
    assert_partial(answer, "counted in part");
    ck_assert_uint_eq(number_at(json_object_get(answer->json, "totals"), "bytes"), 0x90);
    const char *const tables[][2] = {{"tiers", "tier"}, {"modules", "address"}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_null_at(answer_item(answer, tables[i][0], 0, 2), tables[i][1]);
        ck_assert_uint_eq(number_at(answer_item(answer, tables[i][0], 0, 2), "bytes"), 0x70);
        ck_assert_uint_eq(number_at(answer_item(answer, tables[i][0], 1, 2), "bytes"), 0x20);
    }
}

TEST(an_address_picks_its_heap)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = add_heap(HEAP_TYPE_LOADER);
    add_heap(HEAP_TYPE_HOST);
    expect_heap(run_json("codeheaps %" PRIx64, heap.address), 0, 1, &heap, "loader");
    expect_heap(run_json("codeheaps %" PRIx64, heap.start + FAKE_HEAP_SIZE - 1), 0, 1, &heap, "loader");
    assert_failed(run_json("codeheaps %" PRIx64, heap.start + FAKE_HEAP_SIZE), STATUS_FAILED, "not_found",
                  "no code heap");
}

// The user presses Ctrl-C once, so an interrupt that is taken for damage would be lost.
TEST_EACH(an_interrupt_at_any_point_ends_the_walk_with_valid_json, 2)
{
    const char *line = _i ? "codeheaps -stat" : "codeheaps -methods";
    fake_runtime_init(x64_model);
    uint64_t module = fake_module_add();
    for (uint8_t i = 0; i < 12; i++) {
        struct fake_heap heap = add_heap(i % 2);
        fake_body_add(&heap, 0x40, 0x80, fake_method_add(module, 1));
    }
    struct answer *answer = run_json("%s", line);
    assert_complete(answer);
    unsigned polls = answer->polls;
    ck_assert_uint_gt(polls, 10);
    for (unsigned poll = 1; poll <= polls; poll++) {
        host_interrupt_at(poll);
        answer = run_json("%s", line);
        assert_failed(answer, STATUS_FAILED, "interrupted", "interrupted");
        ck_assert(answer->outcome.was_interrupted);
        ck_assert_uint_eq(answer->polls, poll);
    }
}
