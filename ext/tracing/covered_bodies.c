#include "tracing/covered_bodies.h"

#include "analysis/method_name.h"
#include "base/first_error.h"
#include "contracts/code_functions.h"
#include "contracts/reader.h"
#include "image/x64_jumps.h"
#include "session.h"

#include <inttypes.h>

static bool take_thread(address_list *threads, uint64_t os_id)
{
    vector_foreach (thread, threads) {
        if (*thread == os_id) {
            *thread = threads->items[--threads->count];
            return true;
        }
    }
    return false;
}

static struct error *on_jump_to_entry(struct session *session, void *context, struct hook_hit *hit)
{
    (void)session;
    struct covered_body *body = context;
    take_thread(&body->looping, hit->os_id);
    return vector_push(&body->looping, hit->os_id);
}

static struct error *on_jump_not_taken(struct session *session, void *context, struct hook_hit *hit)
{
    (void)session;
    struct covered_body *body = context;
    take_thread(&body->looping, hit->os_id);
    return NULL;
}

static struct error *check_resumption(struct session *session, uint64_t os_id, bool *is_resumption)
{
    struct runtime *runtime;
    uint64_t sp;
    TRY(compile_watch_runtime(session, &runtime));
    TRY(target_register(runtime->target, os_id, "sp", &sp));
    READER(in, runtime);
    uint64_t return_address = read_pointer(&in, sp);
    TRY(reader_finish(&in));
    return caller_is_resumption(runtime, return_address, is_resumption);
}

static struct error *append_source(struct session *session, const struct covered_body *body,
                                   struct text *place)
{
    struct runtime *runtime;
    TRY(compile_watch_runtime(session, &runtime));
    return code_point_source(runtime, &body->point, place);
}

static struct error *on_point(struct session *session, void *context, struct hook_hit *hit)
{
    struct covered_body *body = context;
    if (code_hit_is_repeated(session))
        return NULL;
    bool is_no_call = take_thread(&body->looping, hit->os_id);
    CLEANUP(error_cleanup) struct error *doubt = NULL;
    if (!is_no_call && !body->point.line && body->is_async_variant)
        doubt = error_context(check_resumption(session, hit->os_id, &is_no_call),
                              "a resumption of %s may have been taken for a call", text_string(&body->name));
    if (is_no_call)
        return NULL;
    body->hits++;
    CLEANUP(text_deinit) struct text place = {0};
    text_append(&place, text_string(&body->name));
    // The debugger announces the stop before it has the symbols of a new body.
    if (!body->breakpoint->only_counts)
        TRY(first_error_keep(&doubt, append_source(session, body, &place)));
    TRY(breakpoint_hit(session, body->breakpoint, hit, text_string(&place)));
    return TAKE(doubt);
}

static struct error *add_hook(struct session *session, struct covered_body *body, uint64_t address,
                              hook_handler *handle)
{
    enum code_access access =
        body->tier == TIER_READY_TO_RUN ? ACCESS_WRITABLE : body->breakpoint->set->access;
    uint64_t id;
    TRY(vector_make_room(&body->hooks, sizeof id));
    TRY(code_hook_add(session, access, (struct hook){.address = address, .handle = handle, .context = body},
                      &id));
    body->is_hardware = access == ACCESS_HARDWARE;
    return vector_push(&body->hooks, id);
}

struct loop_search {
    struct span code;
    uint64_t start;
    VECTOR(struct back_jump {
        uint64_t address;
        uint64_t next; // zero if it is always taken
    }) jumps;
};

static struct error *note_jump(void *context, uint64_t address, uint32_t size, const char *text)
{
    (void)text;
    struct loop_search *search = context;
    struct x64_jump jump;
    if (!x64_jump_decode(search->code, address - search->start, &jump) || jump.target)
        return NULL;
    return vector_push(&search->jumps, (struct back_jump){address, jump.is_conditional ? address + size : 0});
}

// Without a prologue a loop can begin at the first instruction. Only a disassembly tells a jump from data.
static struct error *hook_loops(struct session *session, struct runtime *runtime,
                                const struct code_block *block, struct covered_body *body)
{
    struct code_function main;
    struct prolog prolog;
    TRY(code_function_at(runtime, block, block->start, &main));
    TRY(code_function_prolog(runtime, block, &main, &prolog));
    if (prolog.step_count)
        return NULL;
    struct loop_search search = {.start = block->start};
    TRY(fallback_view(runtime->files, block->start, main.end - main.start, &search.code));
    if (!x64_may_jump_to_start(search.code))
        return NULL;
    struct error *error =
        session->host.disassemble(session->host.context, block->start, search.code, note_jump, &search);
    vector_foreach (jump, &search.jumps) {
        if (!error)
            error = add_hook(session, body, jump->address, on_jump_to_entry);
        if (!error && jump->next)
            error = add_hook(session, body, jump->next, on_jump_not_taken);
    }
    vector_deinit(&search.jumps);
    return error;
}

static struct error *describe(struct runtime *runtime, const struct point_body *found,
                              struct covered_body *body)
{
    if (!found->block.method_desc)
        return code_point_name(runtime, &found->point, &body->name);
    struct method_desc method;
    const char *name;
    TRY(method_desc_read(runtime, found->block.method_desc, &method));
    TRY(error_unless_fatal(method_name(runtime, &method, &name)));
    text_append(&body->name, name);
    return found->block.section.collectible ? method_collectible_modules(runtime, &method, &body->keepers)
                                            : NULL;
}

static struct error *hook_body(struct session *session, struct runtime *runtime,
                               const struct point_body *found, struct covered_body *body)
{
    struct breakpoint_set *set = body->breakpoint->set;
    TRY(describe(runtime, found, body));
    TRY(point_body_addresses(runtime, found, &body->addresses));
    if (!body->addresses.count)
        return error_new(ERROR_NOT_FOUND,
                         "line %" PRIu32 " has no code of its own there. A Debug build keeps every line",
                         found->point.line);
    if (!set->access && found->tier != TIER_READY_TO_RUN)
        TRY(code_access_find(session, runtime->target, &set->access));
    vector_foreach (address, &body->addresses)
        TRY(add_hook(session, body, *address, on_point));
    return found->point.line ? NULL : hook_loops(session, runtime, &found->block, body);
}

static void remove_hooks(struct session *session, struct covered_body *body)
{
    vector_foreach (hook, &body->hooks)
        hook_remove(session, hook);
    body->hooks.count = 0;
}

struct error *body_cover(struct session *session, struct runtime *runtime, struct breakpoint *breakpoint,
                         const struct point_body *found)
{
    // No call reaches an OSR body.
    if (!found->point.line && found->tier == TIER_OSR)
        return NULL;
    vector_foreach (known, &breakpoint->bodies) {
        if ((*known)->start == found->block.start && (*known)->point.il_offset == found->point.il_offset)
            return NULL;
    }
    TRY(vector_make_room(&breakpoint->bodies, sizeof(struct covered_body *)));
    struct covered_body *body = calloc(1, sizeof *body);
    if (!body)
        return error_no_memory();
    *body = (struct covered_body){breakpoint, found->point, found->block.start, found->tier,
                                  found->is_async_variant};
    body->failure = hook_body(session, runtime, found, body);
    if (body->failure) {
        remove_hooks(session, body);
        body->addresses.count = 0;
        body->is_hardware = false;
    }
    return vector_push(&breakpoint->bodies, body);
}

void covered_body_destroy(struct session *session, struct covered_body *body)
{
    if (session)
        remove_hooks(session, body);
    text_deinit(&body->name);
    vector_deinit(&body->addresses);
    vector_deinit(&body->hooks);
    vector_deinit(&body->keepers);
    vector_deinit(&body->looping);
    error_destroy(body->failure);
    free(body);
}
