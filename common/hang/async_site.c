#include "hang/async_site.h"

#include "analysis/method_name.h"
#include "base/chain.h"
#include "base/cleanup.h"
#include "base/first_error.h"
#include "contracts/ecma_metadata.h"
#include "hang/core_library.h"
#include "hang/task_state.h"
#include "heap/delegate.h"

#include <inttypes.h>

#define COMPILER "System.Runtime.CompilerServices."

// Finds the site like `wanted`, or adds it. `key` tells apart those of one type and state.
static struct error *intern(struct task_reader *reader, struct async_site wanted, struct async_site **site,
                            bool *is_new)
{
    uint64_t hash = wanted.type->handle + wanted.key * 31 + (uint32_t)wanted.state;
    wanted.next = map_get(&reader->sites, hash);
    for (*site = wanted.next; *site; *site = (*site)->next) {
        if ((*site)->type == wanted.type && (*site)->key == wanted.key && (*site)->state == wanted.state &&
            (*site)->form == wanted.form && (*site)->has_state == wanted.has_state)
            return NULL;
    }
    wanted.name = wanted.type->name;
    *site = arena_copy(&reader->arena, &wanted, sizeof wanted);
    if (!*site)
        return error_no_memory();
    *is_new = true;
    return map_put(&reader->sites, hash, *site);
}

static struct error *keep(struct task_reader *reader, struct text *text, const char **kept)
{
    TRY(text_error(text));
    const char *copy = arena_string(&reader->arena, text_string(text));
    if (!copy)
        return error_no_memory();
    *kept = copy;
    return NULL;
}

// The compiler names the state machine of Shop.Cart.Pay as Shop.Cart+<Pay>d__3.
static struct error *name_async_method(struct task_reader *reader, const struct exact_type *machine,
                                       const char **method)
{
    const struct metadata *metadata;
    struct type_row row;
    TRY(module_metadata(reader->runtime, machine->module, &metadata));
    TRY(metadata_type(metadata, machine->token, &row));
    const char *end = strrchr(row.name, '>');
    if (row.name[0] != '<' || !end)
        return NULL;
    const char *own = memmem(machine->name, strlen(machine->name), row.name, (size_t)(end - row.name) + 2);
    if (!own || own == machine->name)
        return NULL;
    CLEANUP(text_deinit) struct text name = {0};
    text_printf(&name, "%.*s.%.*s", (int)(own - machine->name - 1), machine->name, (int)(end - row.name - 1),
                row.name + 1);
    return keep(reader, &name, method);
}

// A box that is done with keeps a state machine of zeros, which would pass for one at its first await.
static struct error *read_machine(struct runtime *runtime, struct async_frame *frame)
{
    struct value machine;
    struct value builder;
    struct value owner;
    if (task_is_completed(frame->flags))
        return NULL;
    TRY(value_field(runtime, &frame->value, "StateMachine", &machine));
    if (frame->role == ROLE_POOLED_BOX) {
        TRY(value_field_if_any(runtime, &machine, "<>t__builder", &builder));
        TRY(value_field_if_any(runtime, &builder, "m_task", &owner));
        if (builder.kind != VALUE_NULL && owner.object != frame->value.object)
            return NULL;
    }
    frame->machine = machine;
    return NULL;
}

static struct error *read_box(struct task_reader *reader, struct async_frame *frame)
{
    struct value state;
    TRY(read_machine(reader->runtime, frame));
    TRY(value_field_if_any(reader->runtime, &frame->machine, "<>1__state", &state));
    const struct exact_type *box = frame->value.type;
    const struct exact_type *machine = frame->machine.type;
    if (!machine && box->argument_count)
        machine = box->arguments[box->argument_count - 1];
    if (!machine)
        return error_new(ERROR_BAD_DATA, "%s has no state machine", box->name);
    bool is_new = false;
    struct async_site wanted = {FORM_STATE_MACHINE, box, .has_state = value_is_integer(&state),
                                .state = (int32_t)value_integer(&state), .key = machine->handle};
    TRY(intern(reader, wanted, &frame->site, &is_new));
    if (!is_new)
        return NULL;
    struct async_site *site = frame->site;
    site->name = machine->name;
    TRY(name_async_method(reader, machine, &site->method));
    return site->has_state && site->state >= 0
               ? await_point_of_state(reader->runtime, machine, site->state, &site->point)
               : NULL;
}

static struct error *method_of_delegate(struct runtime *runtime, const struct value *delegate,
                                        uint64_t *method_desc)
{
    CLEANUP(vector_deinit) address_list singles = {0};
    struct delegate_call call;
    TRY(delegate_list(runtime, delegate, &singles));
    TRY(delegate_call_read(runtime, singles.items[0], &call));
    *method_desc = call.method_desc;
    return NULL;
}

// An object that runs `delegate`, which may be null.
static struct error *read_caller(struct task_reader *reader, enum site_form form,
                                 const struct value *delegate, struct async_frame *frame)
{
    struct async_site wanted = {form, frame->value.type};
    bool is_new = false;
    if (delegate->object)
        TRY(method_of_delegate(reader->runtime, delegate, &wanted.key));
    TRY(intern(reader, wanted, &frame->site, &is_new));
    if (!is_new || !wanted.key)
        return NULL;
    struct method_desc method;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(method_desc_read(reader->runtime, wanted.key, &method));
    TRY(method_name(reader->runtime, &method, &frame->site->method));
    text_printf(&name, "%s {%s}", frame->site->name, frame->site->method);
    return keep(reader, &name, &frame->site->name);
}

static struct error *read_frame(struct task_reader *reader, struct async_frame *frame)
{
    struct value delegate = {0};
    int64_t flags = 0;
    TRY(task_role_of(reader, frame->value.type, &frame->role));
    if (role_is_awaitable(frame->role) && frame->role != ROLE_POOLED_BOX)
        TRY(value_integer_field(reader->runtime, &frame->value, "m_stateFlags", &flags));
    frame->flags = (uint32_t)flags;
    switch (frame->role) {
    case ROLE_BOX:
    case ROLE_POOLED_BOX:
        return read_box(reader, frame);
    case ROLE_TASK:
        TRY(value_field(reader->runtime, &frame->value, "m_action", &delegate));
        return read_caller(reader, FORM_TASK, &delegate, frame);
    case ROLE_RUNTIME_TASK:
        return read_caller(reader, FORM_TASK, &delegate, frame);
    case ROLE_DELEGATE:
        return read_caller(reader, FORM_CALLBACK, &frame->value, frame);
    case ROLE_BLOCKED_THREAD:
        return read_caller(reader, FORM_BLOCKED_THREAD, &delegate, frame);
    default:
        return read_caller(reader, FORM_CALLBACK, &delegate, frame);
    }
}

struct error *async_frame_read(struct task_reader *reader, const struct value *value,
                               struct async_frame *frame)
{
    *frame = (struct async_frame){*value};
    CLEANUP(error_cleanup) struct error *error = read_frame(reader, frame);
    if (!frame->site)
        TRY(read_caller(reader, role_is_awaitable(frame->role) ? FORM_TASK : FORM_CALLBACK,
                        &(struct value){0}, frame));
    return TAKE(error);
}

struct error *continuation_walk_begin(struct task_reader *reader, const struct value *task,
                                      struct continuation_walk *walk)
{
    return value_field(reader->runtime, task, "m_stateObject", &walk->next);
}

void continuation_walk_deinit(struct continuation_walk *walk)
{
    map_deinit(&walk->seen);
}

static struct error *describe_suspension(struct task_reader *reader, struct async_site *site)
{
    struct runtime *runtime = reader->runtime;
    struct code_block body;
    struct method_desc method;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(code_block_find(runtime, site->key, &body));
    if (body.kind != BLOCK_METHOD)
        return error_new(ERROR_BAD_DATA, "a continuation names 0x%" PRIx64 ", which is in no method",
                         site->key);
    TRY(method_desc_read(runtime, body.method_desc, &method));
    TRY(method_name(runtime, &method, &site->name));
    TRY(method_bare_name_append(runtime, &method, &name));
    TRY(keep(reader, &name, &site->method));
    site->is_plumbing = strstr(site->method, COMPILER "AsyncHelpers.") == site->method;
    return await_point_of_code(runtime, &body, &method, &site->point);
}

// Those that the runtime writes by hand, for the task or source that is awaited, name no code.
static struct error *read_continuation(struct task_reader *reader, struct continuation_walk *walk,
                                       struct async_frame *frame)
{
    struct runtime *runtime = reader->runtime;
    int64_t resume = 0;
    int64_t state = 0;
    TRY(value_integer_field(runtime, &frame->value, "ResumeInfo", &resume));
    TRY(value_integer_field(runtime, &frame->value, "State", &state));
    uint64_t ip = 0;
    if (resume)
        TRY(resume_info_code(runtime, (uint64_t)resume, &ip));
    if (!ip && !walk->awaited.object)
        TRY(value_field_if_any(runtime, &frame->value, "Task", &walk->awaited));
    if (!ip && !walk->awaited.object)
        TRY(value_field_if_any(runtime, &frame->value, "Source", &walk->awaited));
    if (!ip)
        return NULL;
    bool is_new = false;
    struct async_site wanted = {FORM_RUNTIME_ASYNC, frame->value.type, .has_state = true,
                                .state = (int32_t)state, .key = ip};
    TRY(intern(reader, wanted, &frame->site, &is_new));
    return is_new ? describe_suspension(reader, frame->site) : NULL;
}

struct error *continuation_walk_next(struct task_reader *reader, struct continuation_walk *walk,
                                     struct async_frame *frame)
{
    do {
        *frame = (struct async_frame){walk->next};
        walk->next = (struct value){0};
        if (!frame->value.object)
            return NULL;
        if (map_get(&walk->seen, frame->value.object))
            return chain_cycle_error("a chain of continuations", frame->value.object);
        TRY(map_put(&walk->seen, frame->value.object, walk));
        struct value next = {0};
        CLEANUP(error_cleanup) struct error *first = NULL;
        TRY(first_error_keep(&first, value_field(reader->runtime, &frame->value, "Next", &next)));
        if (!first)
            walk->next = next;
        TRY(first_error_keep(&first, read_continuation(reader, walk, frame)));
        if (first)
            return TAKE(first);
    } while (!frame->site || frame->site->is_plumbing);
    return NULL;
}

struct error *work_item_site(struct task_reader *reader, uint64_t item, struct async_site **site)
{
    *site = NULL;
    struct value value;
    struct async_frame frame;
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(value_of_object(reader->runtime, item, &value));
    TRY(first_error_keep(&first, continuation_unwrap(reader, &value)));
    TRY(first_error_keep(&first, async_frame_read(reader, &value, &frame)));
    *site = frame.site;
    if (first || frame.role != ROLE_RUNTIME_TASK)
        return TAKE(first);
    CLEANUP(continuation_walk_deinit) struct continuation_walk walk = {0};
    TRY(continuation_walk_begin(reader, &value, &walk));
    TRY(continuation_walk_next(reader, &walk, &frame));
    *site = frame.site ? frame.site : *site;
    return NULL;
}
