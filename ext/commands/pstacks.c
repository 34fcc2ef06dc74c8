#include "base/cleanup.h"
#include "base/hash.h"
#include "commands/frame_output.h"
#include "commands/thread_output.h"
#include "contracts/feature_checks.h"
#include "hang/wait_frames.h"

#include <inttypes.h>

enum { OPTION_ALL_THREADS };
enum { SHOWN_IDS = 8, SHORT_GROUPS = 5, SHORT_FRAMES = 12, SHORT_CALLERS = 2 };

struct group {
    uint64_t order; // the largest first, and then as they were found
    struct stack stack;
    thread_list os_ids;
};

typedef VECTOR(struct group) group_list;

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
                               bool shows_all_ids, size_t max_frames)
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
    out_line(out, "%zu thread%s:%s%s", count, plural(count), text_string(&ids),
             shows_all_ids || count <= SHOWN_IDS ? "" : " ...");
    size_t frame_count = MIN(group->stack.frames.count, max_frames);
    TRY(frames_put(threads->runtime, out, group->stack.frames.items, frame_count,
                   (struct frame_style){.hides_places = true}));
    if (frame_count < group->stack.frames.count)
        out_line(out, "    ... and %zu more", group->stack.frames.count - frame_count);
    TRY(stack_put_ending(out, group->os_ids.items[0], group->stack.failure));
    out_end(out);
    out_blank_line(out);
    return text_error(&ids);
}

// For triage: the largest groups that are not merely the framework's own threads.
static struct error *put_busiest(const struct all_threads *threads, const group_list *sorted, size_t *shown)
{
    vector_foreach (group, sorted) {
        const struct stack_frame *site;
        bool runs_work_item;
        CLEANUP(error_cleanup)
        struct error *error = call_site_find(threads->runtime, &group->stack, &site, &runs_work_item);
        if (error && error_is_fatal(error))
            return TAKE(error);
        if (group->stack.failure || (*shown < SHORT_GROUPS && (error || site || runs_work_item))) {
            size_t frames =
                site ? (size_t)(site - group->stack.frames.items) + 1 + SHORT_CALLERS : SHORT_FRAMES;
            TRY(put_group(threads, group, false, frames));
            ++*shown;
        }
    }
    return NULL;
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
    CLEANUP(vector_deinit) group_list sorted = {0};
    size_t total = 0;
    vector_foreach (group, &groups.all) {
        TRY(vector_push(&sorted, **group));
        total += (*group)->os_ids.count;
    }
    vector_sort(&sorted);
    if (call->verdict && !call->out->json) {
        size_t shown = 0;
        TRY(put_busiest(&threads, &sorted, &shown));
        out_line(call->out, "==> %zu threads with %zu different stacks, of which %zu are left out", total,
                 sorted.count, sorted.count - shown);
        return NULL;
    }
    out_begin_array(call->out, "groups");
    vector_foreach (group, &sorted)
        TRY(put_group(&threads, group, call->option_values[OPTION_ALL_THREADS], SIZE_MAX));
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
