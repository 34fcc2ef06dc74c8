// A method's versions after a profiler has replaced its IL (ReJIT), as ip2md shows them.
#include "support/fake_code.h"
#include "support/fake_host.h"
#include "support/fake_method.h"

enum { METHOD_ROW = 2, REPLACED_IL = 7 };
enum { FIRST_IS_ACTIVE_CHILD = 0x4, NODE_IS_ACTIVE_CHILD = 0x1, KIND_EXPLICIT = 1, KIND_SYNTHETIC = 2 };
enum { STORED_TIER_0 = 0, STORED_TIER_1 = 1, STORED_OPTIMIZED = 3 };

struct rejitted {
    uint64_t method;
    uint64_t state;
    uint64_t il_state;
    uint64_t code[3]; // tier 0 and tier 1 of the original IL, then the replacement
    uint64_t nodes[3];
};

static void add_node(struct rejitted *rejitted, size_t index, uint64_t il_version, unsigned tier)
{
    uint64_t node = rejitted->nodes[index] = memory_reserve();
    put_pointer(node, "NativeCodeVersionNode.MethodDesc", rejitted->method);
    put_pointer(node, "NativeCodeVersionNode.NativeCode", rejitted->code[index]);
    put_pointer(node, "NativeCodeVersionNode.ILVersionId", il_version);
    put_pointer(node, "NativeCodeVersionNode.Next", rejitted->nodes[index - 1]);
    put_uint(node, "NativeCodeVersionNode.OptimizationTier", tier, 4);
    // Each IL version has an active child, whether or not it is the active IL.
    put_uint(node, "NativeCodeVersionNode.Flags", NODE_IS_ACTIVE_CHILD, 4);
    put_pointer(rejitted->state, "MethodDescVersioningState.NativeCodeVersionNode", node);
}

static uint64_t add_il_state(uint64_t module)
{
    uint64_t node = memory_reserve();
    put_pointer(node, "ILCodeVersionNode.VersionId", REPLACED_IL);
    uint64_t state = memory_reserve();
    put_uint(state, "ILCodeVersioningState.ActiveVersionKind", KIND_EXPLICIT, 4);
    put_pointer(state, "ILCodeVersioningState.ActiveVersionNode", node);

    uint64_t table = memory_reserve();
    memory_write_pointer(table + METHOD_ROW * sizeof(uint64_t), state);
    uint64_t map = module + offset_of("Module.MethodDefToILCodeVersioningStateMap");
    put_pointer(map, "ModuleLookupMap.TableData", table);
    put_uint(map, "ModuleLookupMap.Count", METHOD_ROW + 1, 4);
    return state;
}

static struct rejitted build(void)
{
    fake_runtime_init(x64_model);
    struct fake_heap heap = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
    uint64_t module = fake_module_add();
    struct rejitted rejitted = {.method = fake_method_add(module, METHOD_ROW)};
    rejitted.state = memory_reserve();
    rejitted.il_state = add_il_state(module);
    for (size_t i = 0; i < COUNT_OF(rejitted.code); i++)
        rejitted.code[i] = fake_body_add(&heap, 0x40 + 0x100 * i, 0x20, rejitted.method);
    fake_method_set_first_code(rejitted.method, rejitted.code[0]);

    uint64_t code_data = memory_reserve();
    put_pointer(rejitted.method, "MethodDesc.CodeData", code_data);
    put_pointer(code_data, "MethodDescCodeData.VersioningState", rejitted.state);
    put_uint(code_data, "MethodDescCodeData.OptimizationTier", STORED_TIER_0, 4);
    put_uint(rejitted.state, "MethodDescVersioningState.Flags", 0, 1);
    add_node(&rejitted, 1, 0, STORED_TIER_1);
    add_node(&rejitted, 2, REPLACED_IL, STORED_OPTIMIZED);
    return rejitted;
}

static void assert_versions(const struct rejitted *rejitted, size_t active)
{
    static const char *const tiers[] = {"tier0", "tier1", "optimized"};
    struct answer *answer = run_json("ip2md %" PRIx64, rejitted->code[1]);
    assert_complete(answer);
    const json_t *result = answer_item(answer, "results", 0, 1);
    ck_assert_str_eq(string_at(result, "tier"), "tier1");
    const json_t *versions = json_object_get(result, "versions");
    ck_assert_uint_eq(json_array_size(versions), COUNT_OF(tiers));
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        const json_t *version = json_array_get(versions, i);
        ck_assert_uint_eq(address_at(version, "start"), rejitted->code[i]);
        ck_assert_str_eq(string_at(version, "tier"), tiers[i]);
        ck_assert_uint_eq(number_at(version, "il_version"), i == 2 ? REPLACED_IL : 0);
        ck_assert_ptr_eq(json_object_get(version, "active"), json_boolean(i == active));
    }
}

TEST(only_the_replacement_is_active)
{
    struct rejitted rejitted = build();
    assert_versions(&rejitted, 2);
}

TEST(the_first_version_is_not_active_while_its_il_is_replaced)
{
    struct rejitted rejitted = build();
    put_uint(rejitted.nodes[1], "NativeCodeVersionNode.Flags", 0, 4);
    put_uint(rejitted.state, "MethodDescVersioningState.Flags", FIRST_IS_ACTIVE_CHILD, 1);
    assert_versions(&rejitted, 2);
    put_uint(rejitted.il_state, "ILCodeVersioningState.ActiveVersionKind", KIND_SYNTHETIC, 4);
    assert_versions(&rejitted, 0);
}

TEST(a_revert_makes_the_original_active_again)
{
    struct rejitted rejitted = build();
    put_uint(rejitted.il_state, "ILCodeVersioningState.ActiveVersionKind", KIND_SYNTHETIC, 4);
    assert_versions(&rejitted, 1);
}

TEST(a_cyclic_list_of_versions_spares_the_name)
{
    struct rejitted rejitted = build();
    put_pointer(rejitted.nodes[1], "NativeCodeVersionNode.Next", rejitted.nodes[2]);
    struct answer *answer = run_json("ip2md %" PRIx64, rejitted.code[0]);
    assert_partial(answer, "cyclic");
    ck_assert_str_eq(string_at(answer_item(answer, "results", 0, 1), "method"), "Zoo.Cat.Nap(Int32)");
    assert_null_at(answer_item(answer, "results", 0, 1), "versions");
}
