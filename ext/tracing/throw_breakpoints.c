#include "tracing/throw_breakpoints.h"

#include "analysis/display_name.h"
#include "analysis/method_name.h"
#include "breakpoints/runtime_events.h"
#include "breakpoints/type_pattern.h"
#include "contracts/ecma_metadata.h"
#include "contracts/exception.h"
#include "contracts/feature_checks.h"
#include "contracts/loader.h"
#include "contracts/reader.h"
#include "session.h"

enum { MESSAGE_LIMIT = 200, READ_ATTEMPTS = 100, RETRY_MICROSECONDS = 5000 };

static struct error *read_exception(struct session *session, uint64_t reference, struct runtime **runtime,
                                    struct exception *exception)
{
    TRY(compile_watch_runtime(session, runtime));
    READER(in, *runtime);
    uint64_t object = read_pointer(&in, reference);
    TRY(reader_finish(&in));
    return exception_read(*runtime, object, exception);
}

// In gdb the other threads run on, and the GC may be moving the object.
static struct error *await_exception(struct session *session, uint64_t reference, struct runtime **runtime,
                                     struct exception *exception)
{
    for (unsigned attempt = 1;; attempt++) {
        struct error *error = read_exception(session, reference, runtime, exception);
        if (!error || attempt == READ_ATTEMPTS || session->host.hooks_stop_all_threads)
            return error;
        TRY(error_unless_fatal(error));
        compile_watch_leave(session);
        usleep(RETRY_MICROSECONDS);
    }
}

static struct error *append_thrower(struct runtime *runtime, uint64_t ip, struct text *place)
{
    struct code_block block;
    struct method_desc method;
    const char *name;
    TRY(code_block_find(runtime, ip, &block));
    if (block.kind != BLOCK_METHOD)
        return NULL;
    TRY(method_desc_read(runtime, block.method_desc, &method));
    TRY(method_name(runtime, &method, &name));
    text_printf(place, " in %s", name);
    return NULL;
}

static struct error *describe(struct runtime *runtime, const struct exception *exception, uint64_t ip,
                              struct text *place)
{
    const char *type;
    const char *message = NULL;
    TRY(error_unless_fatal(type_display_name(runtime, exception->method_table, &type)));
    text_printf(place, "throw of %s", type);
    TRY(error_unless_fatal(append_thrower(runtime, ip, place)));
    TRY(error_unless_fatal(object_string(runtime, exception->message, MESSAGE_LIMIT, &message)));
    if (message)
        text_printf(place, ": %s", message);
    return text_error(place);
}

static struct error *judge_throw(struct session *session, struct breakpoint_set *set, struct hook_hit *hit)
{
    struct runtime *runtime;
    struct throw_event event;
    TRY(compile_watch_runtime(session, &runtime));
    TRY(throw_event_read(runtime->target, hit->os_id, &event));
    if (!event.reference || code_hit_is_repeated(session))
        return NULL;
    struct exception exception;
    CLEANUP(text_deinit) struct text place = {0};
    TRY(await_exception(session, event.reference, &runtime, &exception));
    vector_foreach (each, &set->all) {
        struct breakpoint *breakpoint = *each;
        bool matches = breakpoint->is_throw;
        if (matches && breakpoint->spec.name)
            TRY(type_pattern_covers(runtime, exception.method_table, breakpoint->spec.name, &matches));
        if (!matches)
            continue;
        breakpoint->has_matched = true;
        if (!breakpoint->only_counts && !place.length)
            TRY(describe(runtime, &exception, event.ip, &place));
        TRY(breakpoint_hit(session, breakpoint, hit, text_string(&place)));
    }
    return NULL;
}

static struct error *on_frame_added(struct session *session, void *context, struct hook_hit *hit)
{
    struct error *error = judge_throw(session, context, hit);
    hit->should_stop |= error != NULL;
    return error_context(error, "the process is stopped, since stoponthrow cannot tell what it throws");
}

// Only a type that is loaded is known to be no exception.
static struct error *find_type(struct runtime *runtime, struct breakpoint *breakpoint, uint64_t module,
                               bool *has_other_type)
{
    const char *name = breakpoint->spec.name;
    const struct metadata *metadata;
    TRY(module_metadata(runtime, module, &metadata));
    for (uint32_t row = 1; row <= metadata->tables[TABLE_TYPE_DEF].count && !breakpoint->has_matched; row++) {
        uint32_t token = make_token(TABLE_TYPE_DEF, row);
        enum pattern_match match;
        TRY(type_pattern_match(runtime, module, token, pattern_of(name, strlen(name)), &match));
        if (!match)
            continue;
        uint64_t method_table;
        TRY(module_look_up(runtime, module, Module_TypeDefToMethodTableMap, token, &method_table));
        bool may_be_thrown = true;
        if (method_table)
            TRY(type_pattern_covers(runtime, method_table, "System.Exception", &may_be_thrown));
        breakpoint->has_matched = may_be_thrown;
        *has_other_type |= !may_be_thrown && match == MATCH_WHOLE;
    }
    return NULL;
}

struct error *throw_search_modules(struct session *session, struct runtime *runtime,
                                   struct breakpoint *breakpoint, const address_list *fresh)
{
    struct breakpoint_set *set = breakpoint->set;
    if (!set->throw_hook) {
        struct hook hook = {.handle = on_frame_added, .context = set};
        TRY(throw_event_find(runtime->target, &runtime->image, &hook.address));
        TRY(hook_add(session, hook, &set->throw_hook));
    }
    breakpoint->has_matched |= !breakpoint->spec.name;
    bool has_other_type = false;
    vector_foreach (module, fresh) {
        if (!breakpoint->has_matched)
            TRY(error_unless_fatal(find_type(runtime, breakpoint, *module, &has_other_type)));
    }
    if (breakpoint->has_matched || !has_other_type)
        return NULL;
    return error_new(ERROR_NOT_FOUND, "%s does not derive from System.Exception. Name a class that does",
                     breakpoint->spec.name);
}
