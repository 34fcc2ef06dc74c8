#include "profile/attribution.h"

#include "analysis/stack_walk.h"
#include "base/cleanup.h"
#include "contracts/feature_checks.h"

// Where a sample has got to in the tree.
struct place {
    uint32_t node;
    bool is_cut;
    bool is_named;
};

static struct error *enter(struct attribution *attribution, struct runtime **runtime)
{
    uint64_t stop_id;
    TRY(target_stop(attribution->target, &stop_id));
    return kept_runtime_enter(&attribution->kept, attribution->target, attribution->search, runtime);
}

static void leave(struct attribution *attribution)
{
    kept_runtime_leave(&attribution->kept);
    target_resume(attribution->target);
}

struct error *attribution_init(struct attribution *attribution, struct target *target,
                               const struct file_settings *search, struct profile *profile,
                               struct address_space *space)
{
    *attribution = (struct attribution){target, search, {profile, space}};
    struct runtime *runtime = NULL;
    struct error *error = enter(attribution, &runtime);
    if (!error)
        error = feature_require(runtime, FEATURE_CODE_LOOKUP);
    if (!error)
        error = function_namer_survey(&attribution->namer, runtime);
    leave(attribution);
    return error;
}

// Frames that have only their library's name would make a tower of it.
static struct error *descend(struct profile *profile, uint32_t function, struct place *place)
{
    bool is_again = place->node != NO_PROFILE_NODE && profile->nodes.items[place->node].function == function;
    const struct profile_function *callee = &profile->functions.items[function];
    if (is_again && callee->kind != FUNCTION_MANAGED && callee->name[0] == '[')
        return NULL;
    return profile_child(profile, place->node, function, &place->node);
}

static struct error *descend_by_name(struct profile *profile, const char *name, enum function_kind kind,
                                     struct place *place)
{
    uint32_t function;
    TRY(profile_function_index(profile, &(struct profile_function){name, kind}, &function));
    return descend(profile, function, place);
}

static struct error *add_user_frames(struct attribution *attribution, const struct sample *sample,
                                     struct place *place)
{
    struct profile *profile = attribution->namer.profile;
    CLEANUP(stack_deinit) struct stack stack = {0};
    struct runtime *runtime = NULL;
    CLEANUP(error_cleanup) struct error *error = enter(attribution, &runtime);
    if (!error)
        TRY(stack_walk(runtime, sample->os_id, NULL, WALK_NATIVE, &stack));
    place->is_cut = error || stack.failure;
    if (place->is_cut)
        TRY(descend_by_name(profile, "[cut]", FUNCTION_UNKNOWN, place));
    for (size_t i = stack.frames.count; i--;) {
        uint32_t function;
        TRY(frame_function(&attribution->namer, runtime, stack.frames.items[i].code, sample->time, &function,
                           &place->is_named));
        TRY(descend(profile, function, place));
    }
    return error_unless_fatal(TAKE(error));
}

static struct error *add_kernel_frames(struct attribution *attribution, struct span frames,
                                       struct place *place)
{
    for (size_t i = frames.size / sizeof(uint64_t); i--;) {
        const char *name;
        uint64_t address = decode_uint(frames.data + i * sizeof(uint64_t), sizeof(uint64_t), false);
        TRY(kernel_symbol_find(&attribution->kernel, address - (i != 0), &name));
        TRY(descend_by_name(attribution->namer.profile, name ? name : "[kernel]", FUNCTION_KERNEL, place));
    }
    return NULL;
}

static struct error *find_place(struct attribution *attribution, const struct sample *sample,
                                struct place *place)
{
    char thread[THREAD_NAME_SIZE + 1] = "";
    memcpy(thread, sample->thread_name, THREAD_NAME_SIZE);
    TRY(descend_by_name(attribution->namer.profile, thread[0] ? thread : "[thread]", FUNCTION_THREAD, place));
    struct error *error = sample->registers.known ? add_user_frames(attribution, sample, place) : NULL;
    leave(attribution);
    return error ? error : add_kernel_frames(attribution, sample->kernel_frames, place);
}

static struct error *remember(struct attribution *attribution, uint64_t os_id, struct place place)
{
    struct place *last = map_get(&attribution->last_places, os_id);
    last = last ? last : arena_alloc(&attribution->namer.storage, sizeof *last);
    if (!last)
        return error_no_memory();
    *last = place;
    return map_put(&attribution->last_places, os_id, last);
}

struct error *attribution_add(struct attribution *attribution, const struct sample *sample)
{
    const struct place *last = sample->is_repeat ? map_get(&attribution->last_places, sample->os_id) : NULL;
    struct place place = last ? *last : (struct place){NO_PROFILE_NODE, .is_named = true};
    if (!last)
        TRY(find_place(attribution, sample, &place));
    uint64_t count = 1 + sample->earlier_ticks;
    profile_count(attribution->namer.profile, place.node, count);
    attribution->quality.cut += place.is_cut ? count : 0;
    attribution->quality.unnamed += place.is_named ? 0 : count;
    return attribution->remembers_threads && !last ? remember(attribution, sample->os_id, place) : NULL;
}

void attribution_forget_code(struct attribution *attribution)
{
    kept_runtime_deinit(&attribution->kept);
}

void attribution_deinit(struct attribution *attribution)
{
    kept_runtime_deinit(&attribution->kept);
    kernel_symbols_deinit(&attribution->kernel);
    map_deinit(&attribution->last_places);
    arena_deinit(&attribution->namer.storage);
}
