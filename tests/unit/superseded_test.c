// Which bodies are superseded, in states that a real runtime leaves too quickly, or needs a profiler for.
#include "support/fake_code.h"
#include "support/fake_host.h"
#include "support/fake_method.h"

enum { NODE_IS_ACTIVE = 0x1, FIRST_IS_ACTIVE = 0x4 };
enum { STORED_TIER_0 = 0, STORED_TIER_1 = 1, STORED_OSR = 2, STORED_INSTRUMENTED = 4 };

struct history {
    struct fake_heap heap;
    uint64_t method;
    uint64_t state;
    uint64_t newest;
    size_t count;
    uint64_t debug_info[4];
};

static uint64_t add_body(struct history *history)
{
    uint64_t start = fake_body_add(&history->heap, 0x40 + 0x100 * history->count, 0x20, history->method);
    uint64_t debug_info = history->debug_info[history->count++] = memory_reserve();
    put_pointer(memory_read_uint(start - 8, 8), "RealCodeHeader.DebugInfo", debug_info);
    return start;
}

static struct history begin_in_tier_0(bool is_active)
{
    fake_runtime_init(x64_model);
    struct history history = {.heap = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0)};
    history.method = fake_method_add(fake_module_add(), 1);
    history.state = memory_reserve();
    fake_method_set_first_code(history.method, add_body(&history));
    uint64_t code_data = memory_reserve();
    put_pointer(history.method, "MethodDesc.CodeData", code_data);
    put_pointer(code_data, "MethodDescCodeData.VersioningState", history.state);
    put_uint(code_data, "MethodDescCodeData.OptimizationTier", STORED_TIER_0, 4);
    put_uint(history.state, "MethodDescVersioningState.Flags", is_active ? FIRST_IS_ACTIVE : 0, 1);
    put_pointer(history.state, "MethodDescVersioningState.NativeCodeVersionNode", 0);
    return history;
}

static uint64_t add_version(struct history *history, unsigned tier, unsigned flags)
{
    uint64_t node = memory_reserve();
    put_pointer(node, "NativeCodeVersionNode.MethodDesc", history->method);
    put_pointer(node, "NativeCodeVersionNode.NativeCode", add_body(history));
    put_pointer(node, "NativeCodeVersionNode.ILVersionId", 0);
    put_pointer(node, "NativeCodeVersionNode.Next", history->newest);
    put_uint(node, "NativeCodeVersionNode.OptimizationTier", tier, 4);
    put_uint(node, "NativeCodeVersionNode.Flags", flags, 4);
    put_pointer(history->state, "MethodDescVersioningState.NativeCodeVersionNode", node);
    return history->newest = node;
}

// A letter for each body: s if it is superseded, - if it is not, ? if that is unknown.
static struct answer *expect(const char *states)
{
    struct answer *answer = run_json("codeheaps -stat -methods");
    size_t count = 0;
    for (size_t i = 0; states[i]; i++) {
        const json_t *state = json_object_get(answer_item(answer, "bodies", i, strlen(states)), "superseded");
        ck_assert_int_eq(json_typeof(state), states[i] == 's'   ? JSON_TRUE
                                             : states[i] == '-' ? JSON_FALSE
                                                                : JSON_NULL);
        count += states[i] == 's';
    }
    ck_assert_uint_eq(number_at(json_object_get(answer->json, "totals"), "superseded_bytes"), count * 0x20);
    return answer;
}

TEST(code_that_is_compiled_but_not_yet_active_supersedes_nothing)
{
    struct history history = begin_in_tier_0(true);
    add_version(&history, STORED_TIER_1, 0);
    add_body(&history);
    assert_complete(expect("---"));
}

TEST(the_code_of_replaced_il_that_was_reverted_is_superseded)
{
    struct history history = begin_in_tier_0(true);
    put_pointer(add_version(&history, STORED_TIER_1, NODE_IS_ACTIVE), "NativeCodeVersionNode.ILVersionId", 7);
    assert_complete(expect("-s"));
}

TEST(osr_code_that_comes_after_tier_1_is_superseded_from_the_start)
{
    struct history history = begin_in_tier_0(false);
    add_version(&history, STORED_TIER_1, NODE_IS_ACTIVE);
    add_version(&history, STORED_OSR, 0);
    assert_complete(expect("s-s"));
}

TEST(osr_code_goes_with_its_parent_and_is_unknown_without_one)
{
    struct history history = begin_in_tier_0(false);
    add_version(&history, STORED_INSTRUMENTED, NODE_IS_ACTIVE);
    uint64_t osr = add_version(&history, STORED_OSR, 0);
    put_pointer(osr, "NativeCodeVersionNode.PatchpointInfo", history.debug_info[0] + 1);
    assert_complete(expect("s-s"));
    put_pointer(osr, "NativeCodeVersionNode.PatchpointInfo", history.debug_info[1] + 1);
    assert_complete(expect("s--"));
    put_pointer(osr, "NativeCodeVersionNode.PatchpointInfo", 0);
    assert_partial(expect("s-?"), "leads into the OSR code");
}
