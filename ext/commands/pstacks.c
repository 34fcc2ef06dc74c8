#include "base/cleanup.h"
#include "base/hash.h"
#include "commands/frame_output.h"
#include "commands/thread_output.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>

enum { OPTION_ALL_THREADS };
enum { SHOWN_IDS = 8 };

struct group {
    uint64_t order; // the largest first, and then as they were found
    struct stack stack;
    thread_list os_ids;
};

struct groups {
    VECTOR(struct group *) all;
    struct map by_stack;
    struct arena arena;
};

static void groups_deinit(struct groups *groups)
{
    vector_foreach (group, &groups->all) {
        stack_deinit(&(*group)->stack);
        vector_deinit(&(*group)->os_ids);
    }
    vector_deinit(&groups->all);
    map_deinit(&groups->by_stack);
    arena_deinit(&groups->arena);
}

// By method and line, so that the tiers of one method count as one. Leaves only the managed frames.
static struct error *identify(const struct all_threads *threads, struct stack *stack, uint64_t *hash)
{
    size_t kept = 0;
    *hash = 0;
    vector_foreach (frame, &stack->frames) {
        if (!frame_is_managed(frame))
            continue;
        struct source_place place;
        TRY(error_unless_fatal(source_place_find(threads->runtime, &frame->code->body, &place)));
        *hash = hash_number(hash_number(*hash, frame->code->body.method_desc), place.line);
        stack->frames.items[kept++] = *frame;
    }
    stack->frames.count = kept;
    return NULL;
}

static struct error *add_thread(const struct all_threads *threads, const struct managed_thread *thread,
                                struct groups *groups)
{
    CLEANUP(stack_deinit) struct stack stack = {0};
    uint64_t hash;
    TRY(stack_walk(threads->runtime, thread->os_id, thread, 0, &stack));
    TRY(identify(threads, &stack, &hash));
    if (!stack.frames.count && !stack.failure)
        return NULL;
    // What is missing from two stacks need not be the same.
    struct group *group = stack.failure ? NULL : map_get(&groups->by_stack, hash);
    if (!group) {
        group = arena_alloc(&groups->arena, sizeof *group);
        TRY(group ? vector_push(&groups->all, group) : error_no_memory());
        *group = (struct group){(uint64_t)UINT32_MAX << 32 | groups->all.count, stack};
        stack = (struct stack){0};
        if (!group->stack.failure)
            TRY(map_put(&groups->by_stack, hash, group));
    }
    group->order -= (uint64_t)1 << 32;
    return vector_push(&group->os_ids, thread->os_id);
}

static struct error *put_group(const struct all_threads *threads, const struct group *group,
                               bool shows_all_ids)
{
    struct writer *out = threads->out;
    size_t count = group->os_ids.count;
    CLEANUP(text_deinit) struct text ids = {0};
    out_begin_object(out, NULL);
    out_number(out, "count", NULL, count);
    out_begin_array(out, "threads");
    for (size_t i = 0; i < count; i++) {
        out_number(out, NULL, NULL, group->os_ids.items[i]);
        if (shows_all_ids || i < SHOWN_IDS)
            text_printf(&ids, " 0x%" PRIx64, group->os_ids.items[i]);
    }
    out_end(out);
    out_line(out, "%zu thread%s:%s%s", count, count == 1 ? "" : "s", text_string(&ids),
             shows_all_ids || count <= SHOWN_IDS ? "" : " ...");
    TRY(frames_put(threads->runtime, out, group->stack.frames.items, group->stack.frames.count,
                   (struct frame_style){.hides_places = true}));
    TRY(stack_put_ending(out, group->os_ids.items[0], group->stack.failure));
    out_end(out);
    out_blank_line(out);
    return text_error(&ids);
}

static struct error *run_pstacks(struct invocation *call)
{
    CLEANUP(all_threads_deinit) struct all_threads threads = {0};
    CLEANUP(groups_deinit) struct groups groups = {0};
    TRY(all_threads_read(call, &threads));
    TRY(feature_require(threads.runtime, FEATURE_STACKS));
    vector_foreach (thread, &threads.managed) {
        if (thread->os_id)
            TRY(add_thread(&threads, thread, &groups));
    }
    CLEANUP(vector_deinit) VECTOR(struct group) sorted = {0};
    vector_foreach (group, &groups.all)
        TRY(vector_push(&sorted, **group));
    vector_sort(&sorted);
    size_t total = 0;
    out_begin_array(call->out, "groups");
    vector_foreach (group, &sorted) {
        TRY(put_group(&threads, group, call->option_values[OPTION_ALL_THREADS]));
        total += group->os_ids.count;
    }
    out_end(call->out);
    out_line(call->out, "==> %zu threads with %zu different stacks", total, sorted.count);
    return NULL;
}

const struct command pstacks_command = {
    .name = "pstacks",
    .alias = "parallelstacks",
    .summary = "Group the threads by their managed stacks",
    .description = "Threads whose frames have the same methods and lines are one group. The largest\n"
                   "comes first. Threads that are in no managed code are left out.",
    .options = {[OPTION_ALL_THREADS] = {"allthreads", "every OS id of a group, not only the first eight",
                                        "a"}},
    .examples = {"pstacks", "pstacks -allthreads"},
    .run = run_pstacks,
};
