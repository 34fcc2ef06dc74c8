#include "analysis/frame_slots.h"

#include "contracts/collectible.h"
#include "contracts/handlers.h"
#include "contracts/reader.h"

#include <inttypes.h>

enum { PAGE_SIZE = 4096, FIRST_GUESS = 256, MAX_GC_INFO_SIZE = 1 << 22 };

// More and more of it is read, and no page before it is known to be needed: that may not exist.
static struct error *read_liveness(struct runtime *runtime, uint64_t address, struct gc_query query,
                                   struct gc_liveness *liveness)
{
    size_t size = MIN(FIRST_GUESS, PAGE_SIZE - address % PAGE_SIZE);
    for (;; size += PAGE_SIZE - (address + size) % PAGE_SIZE) {
        CLEANUP(free_pointer) uint8_t *bytes = malloc(size);
        if (!bytes)
            return error_no_memory();
        TRY(fallback_read(runtime->files, address, bytes, size));
        struct error *error = gc_info_liveness(runtime->cpu, (struct span){bytes, size}, query, liveness);
        if (!error || error_is_fatal(error) || !liveness->is_cut_short || size > MAX_GC_INFO_SIZE)
            return error;
        error_destroy(error);
    }
}

static struct error *find_is_filter(struct runtime *runtime, const struct code_block *body, bool *is_filter)
{
    CLEANUP(vector_deinit) clause_list clauses = {0};
    TRY(handlers_list(runtime, body, &clauses));
    uint32_t start = code_block_offset(body, body->funclet_start);
    vector_foreach (clause, &clauses)
        *is_filter |= clause->kind == CLAUSE_FILTER && clause->filter_start == start;
    return NULL;
}

static struct error *find_keepers(struct runtime *runtime, uint64_t method_desc, struct frame_slots *slots)
{
    CLEANUP(vector_deinit) address_list keepers = {0};
    CLEANUP(error_cleanup) struct error *error = collectible_method_keepers(runtime, method_desc, &keepers);
    if (error && error_is_fatal(error))
        return TAKE(error);
    if (error && !(slots->damage = arena_string(&runtime->arena, error->message)))
        return error_no_memory();
    return runtime_keep_vector(runtime, &slots->keepers, &keepers);
}

static void liveness_deinit(struct gc_liveness *liveness)
{
    vector_deinit(&liveness->slots);
}

struct error *frame_slots_find(struct runtime *runtime, const struct stack_frame *frame, bool is_aborted,
                               const struct frame_slots **result)
{
    uint64_t key = frame->ip << 2 | (uint64_t)frame->is_active << 1 | is_aborted;
    *result = map_get(&runtime->caches[CACHE_GC_INFO], key);
    if (*result)
        return NULL;
    READER(in, runtime);
    const struct code_block *body = &frame->code->body;
    struct gc_query query = {(unsigned)layout_value(&in, Global_GCInfoVersion),
                             body->offset + !frame->is_active, is_aborted};
    CLEANUP(liveness_deinit) struct gc_liveness liveness = {0};
    TRY(error_context(read_liveness(runtime, body->gc_info, query, &liveness),
                      "the GC info of the code at 0x%" PRIx64, frame->ip));
    struct frame_slots slots = {liveness};
    TRY(runtime_keep_vector(runtime, &slots.liveness.slots, &liveness.slots));
    if (body->funclet_start)
        TRY(find_is_filter(runtime, body, &slots.is_filter));
    if (body->section.collectible)
        TRY(find_keepers(runtime, body->method_desc, &slots));
    return runtime_remember(runtime, CACHE_GC_INFO, key, &slots, sizeof slots, result);
}
