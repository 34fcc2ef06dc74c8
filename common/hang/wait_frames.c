#include "hang/wait_frames.h"

#include "analysis/stack_roots.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/ecma_metadata.h"
#include "contracts/method_desc.h"
#include "heap/collection.h"

#define THREADING "System.Threading."
#define READER_WRITER THREADING "ReaderWriterLockSlim"
#define SLIM_EVENT THREADING "ManualResetEventSlim"
#define CONTEXT THREADING "SynchronizationContext"

// Waits are built on one another, so each older frame that has a row says better what is waited for.
static const struct primitive {
    const char *type;   // its name begins with this
    const char *method; // and so does the method's
    enum wait_kind kind;
    const char *object; // the type to look for among the references of the frames
    const char *link;   // where frames drop `this`: the field in which it holds the object of the wait below
} primitives[] = {
    {"Interop+Sys", "LowLevelMonitor_"},
    {"Interop+Sys", "<LowLevelMonitor_"},
    {THREADING "LowLevelMonitor", ""},
    {THREADING "LowLevel", "", WAIT_NATIVE},
    {THREADING "WaitSubsystem", "Sleep", WAIT_SLEEP},
    {THREADING "WaitSubsystem", "", WAIT_HANDLE},
    {CONTEXT, ""},
    {THREADING "Lock", ""},
    {THREADING "WaitHandle", "", WAIT_HANDLE, "Microsoft.Win32.SafeHandles.SafeWaitHandle"},
    {THREADING "Thread", "Sleep", WAIT_SLEEP},
    {THREADING "Thread", "Join", WAIT_JOIN, THREADING "Thread"},
    {THREADING "Thread", "<Join", WAIT_JOIN, THREADING "Thread"},
    {THREADING "Monitor", "Wait", WAIT_MONITOR_WAIT},
    {THREADING "Monitor", "<Wait", WAIT_MONITOR_WAIT},
    {THREADING "Condition", "Wait", WAIT_MONITOR_WAIT},
    {SLIM_EVENT, "Wait", WAIT_EVENT, SLIM_EVENT},
    {THREADING "SemaphoreSlim", "Wait", WAIT_SEMAPHORE, THREADING "SemaphoreSlim"},
    {THREADING "CountdownEvent", "Wait", WAIT_COUNTDOWN, THREADING "CountdownEvent", "_event"},
    {THREADING "Barrier", "", WAIT_BARRIER, THREADING "Barrier"},
    {THREADING "Tasks.Task", "SpinThenBlockingWait", WAIT_TASK, SLIM_EVENT},
    {THREADING "Tasks.Task", "InternalWait", WAIT_TASK, SLIM_EVENT},
    {THREADING "Tasks.Task", "WaitA", WAIT_TASK, SLIM_EVENT},
    {READER_WRITER, "WaitOnEvent"},
    {READER_WRITER, "TryEnterRead", WAIT_READ_LOCK},
    {READER_WRITER, "TryEnterUpgradeable", WAIT_UPGRADEABLE_LOCK},
    {READER_WRITER, "TryEnterWrite", WAIT_WRITE_LOCK},
    {"System.Collections.Concurrent.BlockingCollection`1", "Try", WAIT_COLLECTION,
     "System.Collections.Concurrent.BlockingCollection`1"},
};

struct reading {
    struct runtime *runtime;
    const struct managed_thread *thread;
    stack_root_list roots;
    bool has_roots;
    struct text type;
    struct text method;
};

static void reading_deinit(struct reading *reading)
{
    vector_deinit(&reading->roots);
    text_deinit(&reading->type);
    text_deinit(&reading->method);
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static struct error *read_method(struct runtime *runtime, uint64_t address, struct method_desc *method,
                                 bool *is_of_system)
{
    const char *assembly;
    TRY(method_desc_read(runtime, address, method));
    TRY(module_assembly_name(runtime, method->table.module, &assembly));
    *is_of_system = begins_with(assembly, "System.");
    return NULL;
}

struct error *call_site_find(struct runtime *runtime, const struct stack *stack,
                             const struct stack_frame **site, bool *runs_work_item)
{
    CLEANUP(text_deinit) struct text type = {0};
    *site = NULL;
    *runs_work_item = false;
    vector_foreach (frame, &stack->frames) {
        struct method_desc method;
        bool is_of_system;
        if (!frame_is_managed(frame))
            continue;
        TRY(read_method(runtime, frame->code->body.method_desc, &method, &is_of_system));
        if (!*site && !is_of_system && !method.is_il_stub)
            *site = frame;
        type.length = 0;
        if (is_of_system)
            TRY(type_def_name_append(runtime, method.table.module, method.table.token, &type));
        *runs_work_item |= strcmp(text_string(&type), THREADING "ThreadPoolWorkQueue") == 0;
    }
    return NULL;
}

static struct error *is_context_wait(struct reading *reading, const struct method_desc *method, bool *result)
{
    const struct exact_type *type;
    const struct exact_type *context = NULL;
    if (strcmp(text_string(&reading->method), "Wait") == 0) {
        TRY(exact_type_of(reading->runtime, method->table.address, &type));
        TRY(exact_type_ancestor(reading->runtime, type, CONTEXT, &context));
    }
    *result = context != NULL;
    return NULL;
}

// A stub, or an override of SynchronizationContext.Wait, has the first row, which says nothing.
static struct error *find_primitive(struct reading *reading, uint64_t method_desc,
                                    const struct primitive **found)
{
    struct method_desc method;
    bool is_of_system;
    TRY(read_method(reading->runtime, method_desc, &method, &is_of_system));
    bool is_passed = method.is_il_stub;
    reading->type.length = reading->method.length = 0;
    TRY(method_simple_name(reading->runtime, &method, &reading->method));
    if (!is_passed)
        TRY(is_context_wait(reading, &method, &is_passed));
    *found = is_passed ? primitives : NULL;
    if (!is_of_system || is_passed)
        return NULL;
    TRY(type_def_name_append(reading->runtime, method.table.module, method.table.token, &reading->type));
    for (const struct primitive *row = primitives; row < primitives + COUNT_OF(primitives) && !*found;
         row++) {
        if (begins_with(text_string(&reading->type), row->type) &&
            begins_with(text_string(&reading->method), row->method))
            *found = row;
    }
    return NULL;
}

// Whether the value is `wanted`, or a list that has it.
static struct error *holds(struct runtime *runtime, const struct value *value, uint64_t wanted, bool *result)
{
    CLEANUP(collection_deinit) struct collection list = {0};
    *result = value->object == wanted;
    if (!*result && value->kind != VALUE_NULL)
        TRY(collection_open(runtime, value, &list));
    for (bool is_found = list.kind == COLLECTION_LIST; is_found && !*result;) {
        struct collection_item item;
        struct value element = {0};
        TRY(collection_next(&list, &item, &is_found));
        if (is_found)
            TRY(value_at(runtime, &item.value, &element));
        *result = element.object == wanted;
    }
    return NULL;
}

static struct error *is_match(struct runtime *runtime, uint64_t object, const char *type, const char *link,
                              uint64_t inner, bool *matches)
{
    struct value value;
    struct value linked;
    const struct exact_type *ancestor;
    TRY(value_of_object(runtime, object, &value));
    TRY(exact_type_ancestor(runtime, value.type, type, &ancestor));
    *matches = ancestor != NULL;
    if (!ancestor || !link)
        return NULL;
    TRY(value_field(runtime, &value, link, &linked));
    return holds(runtime, &linked, inner, matches);
}

static struct error *read_roots(struct reading *reading)
{
    bool had_roots = reading->has_roots;
    reading->has_roots = true;
    return had_roots ? NULL : stack_roots_list(reading->runtime, reading->thread, &reading->roots);
}

static bool is_exact(const struct stack_root *root)
{
    return root->method_desc && !root->is_interior && !root->is_conservative;
}

// Replaces `*object` with the newest such reference: in a frame up to `sp`, or with a link in any.
static struct error *find_object(struct reading *reading, const char *type, const char *link, uint64_t sp,
                                 uint64_t *object)
{
    TRY(read_roots(reading));
    vector_foreach (root, &reading->roots) {
        bool matches = false;
        if (is_exact(root) && (link ? *object : root->sp <= sp))
            TRY(is_match(reading->runtime, root->value, type, link, *object, &matches));
        if (matches) {
            *object = root->value;
            break;
        }
    }
    return NULL;
}

// On .NET 10 a join can be inlined down to its native call. The caller's frame then has the thread, but may
// have others too, and which one is joined is not recorded.
static struct error *find_inlined_join(struct reading *reading, const struct stack_frame *caller,
                                       struct framed_wait *wait)
{
    *wait = (struct framed_wait){WAIT_JOIN};
    TRY(read_roots(reading));
    vector_foreach (root, &reading->roots) {
        bool matches = false;
        struct value thread;
        int64_t is_dead = 0;
        if (is_exact(root) && root->sp == caller->sp && root->value != wait->object)
            TRY(is_match(reading->runtime, root->value, THREADING "Thread", NULL, 0, &matches));
        if (!matches)
            continue;
        TRY(value_of_object(reading->runtime, root->value, &thread));
        TRY(value_integer_field(reading->runtime, &thread, "_isDead", &is_dead));
        if (!is_dead && wait->object)
            return error_new(ERROR_NOT_FOUND, "it joins one of several threads, which dso lists");
        wait->object = is_dead ? wait->object : root->value;
    }
    return NULL;
}

// The row of the P/Invoke that a transition records, or else the first.
static struct error *find_callee(struct reading *reading, const struct stack_frame *frame,
                                 const struct primitive **found)
{
    struct method_desc method;
    *found = NULL;
    struct error *not_a_method =
        frame->callee ? method_desc_verify(reading->runtime, frame->callee, &method) : NULL;
    TRY(frame->callee && !not_a_method ? find_primitive(reading, frame->callee, found)
                                       : error_unless_fatal(not_a_method));
    *found = *found ? *found : primitives;
    return NULL;
}

static struct error *find_reader_writer(struct reading *reading, uint64_t sp, struct framed_wait *wait)
{
    wait->object = 0;
    TRY(find_object(reading, READER_WRITER, NULL, sp, &wait->object));
    return wait->object
               ? NULL
               : error_new(ERROR_NOT_FOUND, "the ReaderWriterLockSlim that it waits for was not found");
}

// The frames of a wait for a task can all be inlined, but its event has a type of its own.
static struct error *refine(struct reading *reading, struct framed_wait *wait)
{
    struct value event;
    if (wait->kind == WAIT_HANDLE)
        return find_object(reading, THREADING "WaitHandle", "_waitHandle", 0, &wait->object);
    if ((wait->kind != WAIT_EVENT && wait->kind != WAIT_TASK) || !wait->object)
        return NULL;
    TRY(value_of_object(reading->runtime, wait->object, &event));
    if (wait->kind == WAIT_EVENT && !begins_with(event.type->definition, THREADING "Tasks.Task+"))
        return NULL;
    wait->kind = WAIT_TASK;
    TRY(find_object(reading, THREADING "Tasks.Task", "m_continuationObject", 0, &wait->object));
    wait->object = wait->object == event.object ? 0 : wait->object;
    return NULL;
}

static struct error *take_row(struct reading *reading, const struct primitive *row,
                              const struct stack_frame *frame, struct framed_wait *wait)
{
    wait->kind = row->kind ? row->kind : wait->kind;
    // A transition lies inside its caller's frame, whose references are not the callee's.
    if (!frame_is_managed(frame))
        return NULL;
    if (row->kind == WAIT_JOIN)
        TRY(find_object(reading, "Microsoft.Win32.SafeHandles.SafeWaitHandle", NULL, frame->sp,
                        &wait->object));
    return row->object ? find_object(reading, row->object, row->link, frame->sp, &wait->object) : NULL;
}

struct error *framed_wait_find(struct runtime *runtime, const struct managed_thread *thread,
                               const struct stack *stack, struct framed_wait *wait)
{
    CLEANUP(reading_deinit) struct reading reading = {runtime, thread};
    *wait = (struct framed_wait){WAIT_NONE};
    vector_foreach (frame, &stack->frames) {
        const struct primitive *row;
        TRY(frame_is_managed(frame) ? find_primitive(&reading, frame->code->body.method_desc, &row)
                                    : find_callee(&reading, frame, &row));
        if (!row && wait->kind == WAIT_JOIN && !wait->object)
            return find_inlined_join(&reading, frame, wait);
        if (!row)
            break;
        TRY(take_row(&reading, row, frame, wait));
        // The other waits spin with short sleeps, and guard themselves with low-level locks.
        if (wait->kind == WAIT_SLEEP || wait->kind == WAIT_NATIVE)
            break;
        if (wait->kind >= WAIT_READ_LOCK && wait->kind <= WAIT_WRITE_LOCK)
            return find_reader_writer(&reading, frame->sp, wait);
    }
    return refine(&reading, wait);
}
