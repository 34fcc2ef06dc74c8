#include "profile/frame_function.h"

#include "analysis/method_name.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "contracts/code_heaps.h"
#include "contracts/code_versions.h"
#include "contracts/ecma_metadata.h"

// Freeing code takes two collections, and its successor has to be compiled.
#define QUICKEST_REUSE MILLISECOND
#define LIKELY_LIFE (20 * MILLISECOND)

enum { MAX_SURVEYED = 20000 };

// What the address space knows a body by.
struct sighting {
    uint32_t function;
    uint64_t last_seen;
};

static struct sighting *sighting_at(const struct function_namer *namer, uint64_t address, uint64_t time)
{
    const struct tracked_code *code = address_space_code_at(namer->space, address, time);
    return code ? (struct sighting *)(uintptr_t)code->method : NULL; // NOLINT(performance-no-int-to-ptr)
}

static struct error *name_body(struct profile *profile, struct runtime *runtime,
                               const struct code_block *body, uint32_t *index)
{
    struct profile_function function = {.kind = FUNCTION_MANAGED};
    struct method_desc method;
    enum tier tier = TIER_READY_TO_RUN;
    TRY(method_desc_read(runtime, body->method_desc, &method));
    TRY(method_name(runtime, &method, &function.name));
    TRY(module_name(runtime, method.table.module, &function.module));
    CLEANUP(error_cleanup)
    struct error *no_tier = body->header ? code_body_tier(runtime, &method, body->start, &tier) : NULL;
    // Anything else may pass, and must not be remembered.
    if (no_tier && no_tier->code != ERROR_UNSUPPORTED)
        return TAKE(no_tier);
    function.tier = tier_name(tier);
    return profile_function_index(profile, &function, index);
}

static struct error *sight(struct function_namer *namer, struct runtime *runtime,
                           const struct code_block *body, uint64_t now, uint32_t *function)
{
    struct sighting *known = sighting_at(namer, body->start, now);
    *function = known ? known->function : 0;
    if (!known || body->section.collectible)
        TRY(name_body(namer->profile, runtime, body, function));
    if (known && known->function == *function) {
        known->last_seen = now;
        return NULL;
    }
    namer->has_seen_reuse |= known != NULL;
    known = arena_copy(&namer->storage, &(struct sighting){*function, now}, sizeof *known);
    if (!known)
        return error_no_memory();
    return address_space_add_code(namer->space, &(struct tracked_code){body->start, body->start + body->size,
                                                                       now, .method = (uintptr_t)known});
}

// A sample is unwound a little after it was taken, and by then other code can have the address. A body is
// certain between two sightings, and just before its first.
static struct error *managed_function(struct function_namer *namer, struct runtime *runtime,
                                      const struct code_block *body, uint64_t time, uint32_t *function)
{
    uint64_t now = monotonic_now();
    TRY(sight(namer, runtime, body, now, function));
    if (!body->section.collectible)
        return NULL;
    const struct sighting *then = sighting_at(namer, body->start, time);
    if (then && time <= then->last_seen)
        *function = then->function;
    else if (now - time > (namer->has_seen_reuse ? QUICKEST_REUSE : LIKELY_LIFE))
        return error_new(ERROR_NOT_FOUND, "the code may have been replaced since the sample");
    return NULL;
}

static struct error *survey_heap(struct function_namer *namer, struct runtime *runtime, uint64_t node)
{
    struct code_heap heap;
    CLEANUP(vector_deinit) address_list starts = {0};
    TRY(code_heap_read(runtime, node, &heap));
    if (heap.section.collectible)
        TRY(code_heap_methods(runtime, &heap, &starts));
    for (size_t i = 0; i < starts.count && namer->profile->functions.count < MAX_SURVEYED; i++) {
        struct code_block body;
        uint32_t function;
        TRY(code_block_at(runtime, &heap.section, starts.items[i], &body));
        if (body.kind == BLOCK_METHOD)
            TRY(error_unless_fatal(sight(namer, runtime, &body, monotonic_now(), &function)));
    }
    return NULL;
}

// The process runs on meanwhile, so a part can be unreadable.
struct error *function_namer_survey(struct function_namer *namer, struct runtime *runtime)
{
    struct jit_manager manager;
    CLEANUP(vector_deinit) address_list nodes = {0};
    struct error *error = jit_manager_read(runtime, MANAGER_JIT, &manager);
    TRY(error_unless_fatal(error ? error : code_heap_nodes(runtime, &manager, &nodes)));
    vector_foreach (node, &nodes)
        TRY(error_unless_fatal(survey_heap(namer, runtime, *node)));
    return NULL;
}

static bool is_of_runtime(const struct runtime *runtime, const struct native_library *library)
{
    return native_library_base(library) == runtime->image.base ||
           strncmp(path_base_name(native_library_path(library)), "libclr", strlen("libclr")) == 0;
}

static struct error *native_function(struct profile *profile, struct runtime *runtime,
                                     const struct frame_code *code, uint32_t *index)
{
    struct native_library *library = code->library;
    struct profile_function function = {.kind = is_of_runtime(runtime, library) ? FUNCTION_RUNTIME
                                                                                : FUNCTION_NATIVE,
                                        .module = native_library_path(library),
                                        .build_id = native_library_build_id(library)};
    uint64_t start;
    TRY(error_unless_fatal(native_library_symbol(library, code->address, &function.name, &start)));
    CLEANUP(text_deinit) struct text stand_in = {0};
    const char *file = path_base_name(function.module);
    text_printf(&stand_in, file[0] == '[' ? "%s" : "[%s]", file);
    function.name = function.name ? function.name : text_string(&stand_in);
    TRY(text_error(&stand_in));
    return profile_function_index(profile, &function, index);
}

static struct error *find_function(struct function_namer *namer, struct runtime *runtime,
                                   const struct frame_code *code, uint64_t time, uint32_t *function)
{
    static const struct profile_function stub = {"[stub]", FUNCTION_STUB};
    static const struct profile_function unknown = {"[unknown]", FUNCTION_UNKNOWN};
    if (code->owner == CODE_MANAGED)
        return managed_function(namer, runtime, &code->body, time, function);
    if (code->library)
        return native_function(namer->profile, runtime, code, function);
    return profile_function_index(namer->profile, code->owner == CODE_STUB ? &stub : &unknown, function);
}

struct error *frame_function(struct function_namer *namer, struct runtime *runtime,
                             const struct frame_code *code, uint64_t time, uint32_t *function, bool *is_named)
{
    static const struct profile_function unnamed = {"[unnamed method]", FUNCTION_UNKNOWN};
    const uint32_t *known = map_get(&runtime->caches[CACHE_PROFILE_FUNCTIONS], code->address);
    if (known) {
        *function = *known;
        return NULL;
    }
    struct error *error = find_function(namer, runtime, code, time, function);
    if (!error)
        return code->owner == CODE_NONE ? NULL
                                        : runtime_remember(runtime, CACHE_PROFILE_FUNCTIONS, code->address,
                                                           function, sizeof *function, &known);
    TRY(error_unless_fatal(error));
    *is_named = false;
    return profile_function_index(namer->profile, &unnamed, function);
}
