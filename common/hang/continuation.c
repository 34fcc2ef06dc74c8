#include "hang/continuation.h"

#include "base/chain.h"
#include "base/cleanup.h"
#include "base/first_error.h"
#include "hang/core_library.h"
#include "heap/delegate.h"

#include <inttypes.h>

#define COMPILER "System.Runtime.CompilerServices."
#define TASKS "System.Threading.Tasks."

enum { MAX_WRAPPERS = 16 };

static const struct known_type {
    const char *definition;
    enum task_role role;
    const char *inner; // a wrapper's field
} known_types[] = {
    {"", ROLE_NONE},
    {TASK_TYPE, ROLE_TASK},
    {COMPILER "AsyncTaskMethodBuilder`1+AsyncStateMachineBox`1", ROLE_BOX},
    {COMPILER "PoolingAsyncValueTaskMethodBuilder`1+StateMachineBox`1", ROLE_POOLED_BOX},
    {COMPILER "AsyncHelpers+RuntimeAsyncTask`1", ROLE_RUNTIME_TASK},
    {"System.Delegate", ROLE_DELEGATE},
    {TASK_TYPE "+SetOnInvokeMres", ROLE_BLOCKED_THREAD},
    {TASK_TYPE "+SetOnCountdownMres", ROLE_BLOCKED_THREAD},
    {TASKS "AwaitTaskContinuation", ROLE_WRAPPER, "m_action"},
    {TASKS "ContinueWithTaskContinuation", ROLE_WRAPPER, "m_task"},
    {TASKS "CompletionActionInvoker", ROLE_WRAPPER, "m_action"},
    {COMPILER "AsyncMethodBuilderCore+ContinuationWrapper", ROLE_WRAPPER, "_continuation"},
    {COMPILER "RuntimeAsyncTaskContinuation", ROLE_WRAPPER, "RuntimeAsyncTask"},
    {"System.Threading.TimerQueueTimer", ROLE_WRAPPER, "_timerCallback"},
    {"System.Threading.QueueUserWorkItemCallbackBase", ROLE_WORK_ITEM},
};

void task_reader_deinit(struct task_reader *reader)
{
    map_deinit(&reader->roles);
    map_deinit(&reader->sites);
    arena_deinit(&reader->arena);
}

static struct error *classify(struct task_reader *reader, const struct exact_type *type,
                              const struct known_type **known)
{
    *known = map_get(&reader->roles, type->handle);
    if (*known)
        return NULL;
    *known = known_types;
    struct chain chain = {.name = "a type's list of base classes"};
    for (const struct exact_type *base = type; base && !(*known)->role;) {
        TRY(chain_step(&chain, base->layout));
        for (size_t i = 0; i < COUNT_OF(known_types); i++) {
            if (exact_type_is(base, known_types[i].definition))
                *known = &known_types[i];
        }
        TRY(exact_type_parent(reader->runtime, base, &base));
    }
    return map_put(&reader->roles, type->handle, (void *)*known);
}

struct error *task_role_of(struct task_reader *reader, const struct exact_type *type, enum task_role *role)
{
    const struct known_type *known;
    struct error *error = classify(reader, type, &known);
    *role = known->role;
    return error;
}

static struct error *role_of_value(struct task_reader *reader, const struct value *value,
                                   enum task_role *role)
{
    *role = ROLE_NONE;
    return value->kind == VALUE_CLASS ? task_role_of(reader, value->type, role) : NULL;
}

// The framework resumes a method by a delegate of its box, or of a wrapper.
static struct error *open_delegate(struct task_reader *reader, const struct value *delegate,
                                   struct value *inner)
{
    struct value target;
    enum task_role role;
    TRY(value_field(reader->runtime, delegate, "_target", &target));
    TRY(role_of_value(reader, &target, &role));
    if (role_is_awaitable(role) || role == ROLE_WRAPPER)
        *inner = target;
    return NULL;
}

// A callback of the core library's own merely resumes its state. Any other is what will run.
static struct error *open_pair(struct task_reader *reader, const struct value *callback,
                               const struct value *state, struct value *inner)
{
    struct value target;
    enum task_role role;
    *inner = *callback;
    TRY(role_of_value(reader, state, &role));
    if (!role_is_awaitable(role) && role != ROLE_DELEGATE && role != ROLE_WRAPPER)
        return NULL;
    TRY(value_field_if_any(reader->runtime, callback, "_target", &target));
    if (target.object && target.object != callback->object &&
        (strstr(target.type->definition, COMPILER) || strstr(target.type->definition, TASKS) ||
         strstr(target.type->definition, "System.Threading.ThreadPool+")))
        *inner = *state;
    return NULL;
}

struct error *continuation_unwrap(struct task_reader *reader, struct value *value)
{
    for (int i = 0; i < MAX_WRAPPERS; i++) {
        const struct known_type *known = known_types;
        struct value inner = {0};
        if (value->kind == VALUE_CLASS)
            TRY(classify(reader, value->type, &known));
        if (known->role == ROLE_WRAPPER) {
            TRY(value_field(reader->runtime, value, known->inner, &inner));
        } else if (known->role == ROLE_DELEGATE) {
            TRY(open_delegate(reader, value, &inner));
        } else if (known->role == ROLE_WORK_ITEM) {
            struct value callback;
            struct value state;
            TRY(value_field(reader->runtime, value, "_callback", &callback));
            TRY(value_field(reader->runtime, value, "_state", &state));
            TRY(open_pair(reader, &callback, &state, &inner));
        }
        if (!inner.object)
            return NULL;
        *value = inner;
    }
    return chain_cycle_error("a chain of continuations", value->object);
}

static struct error *add_waiter(struct task_reader *reader, struct value *value, address_list *waiters)
{
    // A plain object marks a task whose continuations have been run.
    if (!value->object || exact_type_is(value->type, "System.Object"))
        return NULL;
    TRY(continuation_unwrap(reader, value));
    return vector_push(waiters, value->object);
}

// A source that has completed keeps its last continuation until it is reset.
static struct error *source_is_completed(struct runtime *runtime, const struct value *source,
                                         const struct value *callback, bool *is_completed)
{
    struct value mark;
    TRY(value_field_if_any(runtime, source, "_completed", &mark));
    *is_completed = mark.bits != 0;
    if (mark.kind != VALUE_NULL)
        return NULL;
    TRY(core_static(runtime, TASKS "Sources.ManualResetValueTaskSourceCoreShared", "s_sentinel", NULL,
                    &mark));
    *is_completed = mark.object == callback->object;
    return NULL;
}

// `source` is a ManualResetValueTaskSourceCore.
static struct error *add_of_source(struct task_reader *reader, const struct value *source,
                                   address_list *waiters)
{
    struct value callback;
    struct value state;
    struct value waiter;
    bool is_completed = false;
    TRY(value_field(reader->runtime, source, "_continuation", &callback));
    if (!callback.object)
        return NULL;
    TRY(source_is_completed(reader->runtime, source, &callback, &is_completed));
    if (is_completed)
        return NULL;
    TRY(value_field(reader->runtime, source, "_continuationState", &state));
    TRY(open_pair(reader, &callback, &state, &waiter));
    return add_waiter(reader, &waiter, waiters);
}

static struct error *add_of_list(struct task_reader *reader, const struct value *value, address_list *waiters)
{
    CLEANUP(collection_deinit) struct collection list = {0};
    CLEANUP(error_cleanup) struct error *first = NULL;
    TRY(collection_open(reader->runtime, value, &list));
    for (uint64_t i = 0; i < list.count; i++) {
        struct value item;
        struct error *error = array_item(&list, i, &item);
        TRY(first_error_keep(&first, error ? error : add_waiter(reader, &item, waiters)));
    }
    return TAKE(first);
}

struct error *continuations_list(struct task_reader *reader, const struct value *awaitable,
                                 const struct value *machine, address_list *waiters)
{
    struct runtime *runtime = reader->runtime;
    struct value field;
    enum task_role role;
    TRY(role_of_value(reader, awaitable, &role));
    if (role == ROLE_POOLED_BOX) {
        TRY(value_field(runtime, awaitable, "_valueTaskSource", &field));
        return add_of_source(reader, &field, waiters);
    }
    // The consumer of an async iterator awaits the state machine itself.
    TRY(value_field_if_any(runtime, machine, "<>v__promiseOfValueOrEnd", &field));
    if (field.kind == VALUE_STRUCT)
        TRY(add_of_source(reader, &field, waiters));
    TRY(value_field(runtime, awaitable, "m_continuationObject", &field));
    if (field.object && exact_type_is(field.type, "System.Collections.Generic.List`1"))
        return add_of_list(reader, &field, waiters);
    return add_waiter(reader, &field, waiters);
}
