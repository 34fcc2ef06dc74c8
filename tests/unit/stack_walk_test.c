// Walking stacks and thread lists that a healthy runtime never has.
#include "analysis/stack_walk.h"
#include "support/fake_code.h"
#include "support/fake_method.h"
#include "support/random.h"
#include "support/test.h"

#define END_OF_FRAMES UINT64_MAX

enum { INLINED_CALL = 3, OS_ID = 77, NATIVE_CODE = FAKE_NATIVE_START + 0x100, STACK_SIZE = 0x100 };

// Native code called Nap, which called native code, which called Nap and that Purr, which is in native code.
struct scene {
    uint64_t purr;
    uint64_t nap;
    uint64_t stack;
    uint64_t frames[2];
    uint64_t store;
    struct managed_thread thread;
    struct registers registers;
    struct target *target;
    struct runtime *runtime;
    struct stack result;
};

static void scene_deinit(struct scene *scene)
{
    stack_deinit(&scene->result);
    runtime_destroy(scene->runtime);
    target_destroy(scene->target);
}

static void publish_variable(const char *name, uint64_t value)
{
    publish_global(name, json_integer((json_int_t)memory_add_pointer(value)));
}

static uint64_t add_frame(uint64_t return_address, uint64_t sp, uint64_t next)
{
    uint64_t frame = memory_add_pointer(INLINED_CALL);
    put_pointer(frame, "Frame.Next", next);
    put_pointer(frame, "InlinedCallFrame.CallerReturnAddress", return_address);
    put_pointer(frame, "InlinedCallFrame.CallSiteSP", sp);
    put_pointer(frame, "InlinedCallFrame.CalleeSavedFP", sp);
    put_pointer(frame, "InlinedCallFrame.Datum", 0);
    return frame;
}

static void scene_init(struct scene *scene, bool has_registers)
{
    fake_runtime_init(x64_model);
    publish_contract("Thread", json_string("c1"));
    publish_contract("StackWalk", json_string("c1"));
    publish_global("InlinedCallFrameIdentifier", json_integer(INLINED_CALL));
    scene->store = memory_reserve();
    publish_variable("ThreadStore", scene->store);
    publish_variable("FinalizerThread", 0);
    publish_variable("GCThread", 0);

    struct fake_heap heap = fake_heap_add(fake_jit_manager(), HEAP_TYPE_LOADER, 0);
    uint64_t module = fake_module_add();
    scene->purr = fake_function_add(&heap, 0x40, fake_method_add(module, 1));
    scene->nap = fake_function_add(&heap, 0x80, fake_method_add(module, 2));

    uint64_t stack = scene->stack = memory_reserve();
    memory_zero(stack, STACK_SIZE);
    memory_write_pointer(stack + 0x28, scene->nap + FAKE_RETURN_OFFSET);
    memory_write_pointer(stack + 0x38, NATIVE_CODE);
    memory_write_pointer(stack + 0x88, NATIVE_CODE);
    scene->frames[1] = add_frame(scene->nap + FAKE_RETURN_OFFSET, stack + 0x80, END_OF_FRAMES);
    scene->frames[0] = add_frame(scene->purr + FAKE_RETURN_OFFSET, stack + 0x20, scene->frames[1]);
    scene->thread = (struct managed_thread){.address = memory_reserve(), .os_id = OS_ID};
    put_pointer(scene->thread.address, "Thread.Frame", scene->frames[0]);

    scene->registers = (struct registers){{[X64_RSP] = stack, [X64_RIP] = NATIVE_CODE}, X64_ALL};
    scene->target = memory_create_process(has_registers ? &scene->registers : NULL);
    assert_ok(fake_runtime_open_on(scene->target, &scene->runtime));
}

// Each frame is a name, and for a method its stack pointer. `failure` is NULL for a whole stack.
static void assert_walk(struct scene *scene, const char *expected, const char *failure)
{
    stack_deinit(&scene->result);
    assert_ok(stack_walk(scene->runtime, OS_ID, &scene->thread, 0, &scene->result));
    CLEANUP(text_deinit) struct text text = {0};
    vector_foreach (frame, &scene->result.frames) {
        if (frame->transition)
            text_printf(&text, "%s ", frame->transition);
        else
            text_printf(&text, "%s@%" PRIx64 " ", frame->code->body.start == scene->purr ? "Purr" : "Nap",
                        frame->sp - scene->stack);
    }
    const char *message = scene->result.failure ? scene->result.failure->message : NULL;
    require(failure || !message, "the walk failed: %s", message);
    if (failure)
        assert_contains(message, failure);
    ck_assert_str_eq(text_string(&text), expected);
}

#define NEWER_FRAMES "InlinedCallFrame Purr@20 Nap@30 "
#define OLDER_FRAMES "InlinedCallFrame Nap@80 "

TEST(frames_lead_across_native_code_that_has_no_unwind_tables)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    assert_walk(&scene, NEWER_FRAMES OLDER_FRAMES, NULL);
}

TEST(without_registers_the_walk_begins_at_the_first_frame_and_says_so)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, false);
    assert_walk(&scene, NEWER_FRAMES OLDER_FRAMES, "newest frames may be missing");
}

TEST(a_thread_may_stop_in_a_prologue_or_an_epilogue)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    put_pointer(scene.frames[0], "InlinedCallFrame.CallerReturnAddress", 0);
    static const uint64_t offsets[] = {0, 1, FAKE_RETURN_OFFSET, FAKE_FUNCTION_SIZE - 1};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        bool has_pushed = i == 1 || i == 2;
        scene.registers.values[X64_RIP] = scene.purr + offsets[i];
        scene.registers.values[X64_RSP] = scene.stack + (has_pushed ? 0x20 : 0x28);
        assert_walk(&scene, has_pushed ? "Purr@20 Nap@30 " OLDER_FRAMES : "Purr@28 Nap@30 " OLDER_FRAMES,
                    NULL);
    }
}

TEST_EACH(a_cyclic_list_of_frames_is_reported_and_shows_no_frame_twice, 2)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    put_pointer(scene.frames[1], "Frame.Next", scene.frames[_i]);
    assert_walk(&scene, NEWER_FRAMES OLDER_FRAMES, "list of Frames is cyclic");
}

TEST(an_overwritten_frame_ends_the_stack_after_the_sound_ones)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    memory_write_pointer(scene.frames[1], 0x4141414141414141);
    assert_walk(&scene, NEWER_FRAMES, "is overwritten");
    put_pointer(scene.frames[0], "Frame.Next", 0x1000);
    assert_walk(&scene, NEWER_FRAMES, "cut short");
}

TEST(a_return_address_must_follow_a_call_in_some_code)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    memory_write_pointer(scene.stack + 0x28, 0x41414141);
    assert_walk(&scene, "InlinedCallFrame Purr@20 ", "0x41414141, which is no return address");
    memory_write_pointer(scene.stack + 0x28, scene.nap + FAKE_RETURN_OFFSET + 1);
    assert_walk(&scene, "InlinedCallFrame Purr@20 ", "no return address");
}

TEST(a_hijacked_return_address_is_taken_from_the_thread)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    scene.thread.state = THREAD_IS_HIJACKED;
    memory_write_pointer(scene.stack + 0x28, NATIVE_CODE);
    put_pointer(scene.thread.address, "Thread.HijackedSlot", scene.stack + 0x28);
    put_pointer(scene.thread.address, "Thread.HijackedReturnAddress", scene.nap + FAKE_RETURN_OFFSET);
    assert_walk(&scene, NEWER_FRAMES OLDER_FRAMES, NULL);
    ck_assert_uint_eq(scene.result.hijacked.seen, scene.stack + 0x28);
}

static uint64_t random_word(const struct scene *scene, uint64_t *random)
{
    uint64_t inside = random_below(random, STACK_SIZE / 8) * 8;
    const uint64_t words[] = {scene->purr + FAKE_RETURN_OFFSET,
                              scene->nap + FAKE_RETURN_OFFSET,
                              scene->nap + inside / 8,
                              NATIVE_CODE,
                              scene->stack + inside,
                              inside};
    return words[random_below(random, COUNT_OF(words))];
}

TEST(the_walk_of_a_random_stack_ends_and_only_climbs)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    struct verdicts verdicts = {0};
    uint64_t random = 1;
    for (unsigned round = 0; round < 4000; round++) {
        for (uint64_t offset = 0; offset < STACK_SIZE; offset += 8)
            memory_write_pointer(scene.stack + offset, random_word(&scene, &random));
        for (size_t i = 0; i < 2; i++) {
            uint64_t next = random_below(&random, 4);
            put_pointer(scene.frames[i], "Frame.Next", next < 2 ? scene.frames[next] : END_OF_FRAMES);
            put_pointer(scene.frames[i], "InlinedCallFrame.CallerReturnAddress",
                        random_word(&scene, &random));
            put_pointer(scene.frames[i], "InlinedCallFrame.CallSiteSP",
                        scene.stack + random_below(&random, 32) * 8);
        }
        scene.registers.values[X64_RIP] = random_word(&scene, &random);
        CLEANUP(stack_deinit) struct stack stack = {0};
        unsigned options = round % 4;
        assert_ok(stack_walk(scene.runtime, OS_ID, &scene.thread, options, &stack));
        require(stack.registers.count == (options & WALK_REGISTERS ? stack.frames.count : 0), "round %u",
                round);
        uint64_t sp = 0;
        vector_foreach (frame, &stack.frames) {
            require(!frame_is_managed(frame) || frame->sp > sp, "round %u goes down the stack", round);
            sp = frame_is_managed(frame) ? frame->sp : sp;
        }
        ++*(stack.failure ? &verdicts.refused : &verdicts.accepted);
    }
    assert_both_verdicts(verdicts);
}

enum { THREAD_COUNT = 3 };

// The last thread links to each of the three in turn, and then to none.
TEST_EACH(a_cyclic_list_of_threads_is_reported_and_has_each_thread_once, THREAD_COUNT + 1)
{
    CLEANUP(scene_deinit) struct scene scene = {0};
    scene_init(&scene, true);
    uint64_t addresses[THREAD_COUNT + 1] = {0};
    for (size_t i = THREAD_COUNT; i--;) {
        addresses[i] = memory_reserve();
        put_pointer(addresses[i], "Thread.OSId", OS_ID + i);
        put_uint(addresses[i], "Thread.Id", 1 + i, 4);
        put_uint(addresses[i], "Thread.State", 0, 4);
        put_uint(addresses[i], "Thread.PreemptiveGCDisabled", 0, 4);
        put_pointer(addresses[i], "Thread.LinkNext", addresses[i + 1]);
    }
    put_pointer(scene.store, "ThreadStore.FirstThreadLink", addresses[0]);
    put_pointer(addresses[THREAD_COUNT - 1], "Thread.LinkNext", addresses[_i]);

    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    if (addresses[_i])
        assert_fails(managed_threads_list(scene.runtime, &threads), ERROR_BAD_DATA,
                     "list of threads is cyclic");
    else
        assert_ok(managed_threads_list(scene.runtime, &threads));
    ck_assert_uint_eq(threads.count, THREAD_COUNT);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        ck_assert(threads.items[i].address == addresses[i] && threads.items[i].os_id == OS_ID + i);
}
