#include "analysis/crash.h"

#include "analysis/method_name.h"
#include "analysis/type_name.h"
#include "contracts/exception.h"
#include "contracts/reader.h"

#include <signal.h>

// How far from the stack pointer a probe for more stack can fault.
enum { PROBE_REACH = 1 << 16 };

static bool is_fault(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

// The others only stop a process, for a debugger or a dump.
static bool is_deadly(int signal)
{
    return is_fault(signal) || signal == SIGABRT || signal == SIGQUIT || signal == SIGSYS ||
           signal == SIGXCPU || signal == SIGXFSZ || signal == SIGTERM;
}

static struct error *kind_of_exception(struct runtime *runtime, uint64_t exception, enum crash_kind *kind)
{
    static const struct {
        const char *name;
        enum crash_kind kind;
    } special[] = {
        {"System.OutOfMemoryException", CRASH_OUT_OF_MEMORY},
        {"System.StackOverflowException", CRASH_STACK_OVERFLOW},
        {"System.ExecutionEngineException", CRASH_RUNTIME_ERROR},
        {"System.AccessViolationException", CRASH_ACCESS_VIOLATION},
    };
    struct method_table table;
    CLEANUP(text_deinit) struct text name = {0};
    TRY(object_method_table(runtime, exception, &table));
    TRY(type_name_append(runtime, table.address, &name));
    *kind = CRASH_UNHANDLED_EXCEPTION;
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        if (strcmp(text_string(&name), special[i].name) == 0)
            *kind = special[i].kind;
    }
    return NULL;
}

static struct error *read_exception(struct runtime *runtime, const struct managed_thread *thread,
                                    uint64_t *exception, enum crash_kind *kind)
{
    CLEANUP(vector_deinit) address_list exceptions = {0};
    *kind = CRASH_NONE;
    TRY(thread_exceptions(runtime, thread, &exceptions));
    *exception = exceptions.count ? exceptions.items[0] : 0;
    if (*exception)
        TRY(kind_of_exception(runtime, *exception, kind));
    // .NET 10 reports an access violation as an error of its own.
    enum crash_kind earlier = CRASH_NONE;
    if (*kind == CRASH_RUNTIME_ERROR && exceptions.count > 1)
        TRY(kind_of_exception(runtime, exceptions.items[1], &earlier));
    if (earlier == CRASH_ACCESS_VIOLATION) {
        *exception = exceptions.items[1];
        *kind = earlier;
    }
    return NULL;
}

// The runtime makes these two exceptions itself, with no trace, when it is about to end the process.
static struct error *is_dying(struct runtime *runtime, uint64_t object, enum crash_kind kind, bool *result)
{
    struct exception exception = {0};
    *result = kind == CRASH_STACK_OVERFLOW || kind == CRASH_RUNTIME_ERROR;
    if (*result)
        TRY(exception_read(runtime, object, &exception));
    *result &= !exception.trace;
    return NULL;
}

static struct error *find_thread(struct runtime *runtime, struct crash *crash)
{
    CLEANUP(vector_deinit) managed_thread_list threads = {0};
    CLEANUP(error_cleanup) struct error *cut = managed_threads_list(runtime, &threads);
    bool has_signal = is_deadly(crash->signal.number);
    crash->os_id = has_signal ? crash->signal.thread : 0;
    vector_foreach (thread, &threads) {
        uint64_t exception;
        enum crash_kind kind;
        bool is_culprit = has_signal && thread->os_id == crash->os_id;
        if (!has_signal) {
            TRY(read_exception(runtime, thread, &exception, &kind));
            TRY(is_dying(runtime, exception, kind, &is_culprit));
        }
        if (is_culprit) {
            crash->os_id = thread->os_id;
            crash->thread = *thread;
            crash->is_managed = true;
            return NULL;
        }
    }
    return TAKE(cut);
}

static struct error *frame_name_begins(struct runtime *runtime, const struct stack_frame *frame,
                                       const char *prefix, bool *begins)
{
    struct method_desc method;
    const char *name;
    TRY(method_desc_read(runtime, frame->code->body.method_desc, &method));
    TRY(method_name(runtime, &method, &name));
    *begins = strncmp(name, prefix, strlen(prefix)) == 0;
    return NULL;
}

// The call pins the message, so it is the one string in the frame that makes the native call. On arm64 the
// frame holds only the address of its first character.
static struct error *find_message(struct runtime *runtime, const struct stack_frame *frame, uint64_t end,
                                  uint64_t *message)
{
    READER(in, runtime);
    uint64_t inside = runtime->cpu == &cpu_arm64 ? layout_value(&in, String_m_FirstChar) : 0;
    uint64_t found = 0;
    for (uint64_t slot = frame->sp; slot < end && slot - frame->sp < PROBE_REACH; slot += STACK_WORD) {
        uint64_t word = read_pointer(&in, slot) - inside;
        TRY(reader_finish(&in));
        bool is_string = false;
        TRY(error_unless_fatal(object_is_string(runtime, word, &is_string)));
        if (is_string && found && found != word)
            return NULL;
        found = is_string ? word : found;
    }
    *message = found;
    return NULL;
}

struct top_frames {
    size_t count; // of those that belong to the way of dying, not to the program
    bool fails_fast;
    bool dispatches;
};

static struct error *read_top(struct runtime *runtime, struct crash *crash, struct top_frames *top)
{
    const struct stack *stack = &crash->stack;
    *top = (struct top_frames){.dispatches = true};
    bool has_seen_managed = false;
    for (; top->count < stack->frames.count; top->count++) {
        const struct stack_frame *frame = &stack->frames.items[top->count];
        if (!frame_is_managed(frame))
            continue;
        bool is_stub;
        bool fails_fast;
        bool dispatches;
        TRY(frame_name_begins(runtime, frame, "ILStubClass.", &is_stub));
        TRY(frame_name_begins(runtime, frame, "System.Environment.FailFast(", &fails_fast));
        TRY(frame_name_begins(runtime, frame, "System.Runtime.EH.", &dispatches));
        if (fails_fast && !crash->message && top->count + 1 < stack->frames.count)
            TRY(find_message(runtime, frame, frame[1].sp, &crash->message));
        top->fails_fast |= fails_fast;
        if (!has_seen_managed && !is_stub) {
            const char *left_by = top->count ? frame[-1].transition : NULL;
            top->dispatches = dispatches || (left_by && strcmp(left_by, "InlinedCallFrame") != 0);
            has_seen_managed = true;
        }
        if (!is_stub && !fails_fast && !dispatches)
            break;
    }
    return NULL;
}

// The newest native frames, without the handlers of the signal.
static struct error *add_native_frames(struct runtime *runtime, const struct crash *crash,
                                       struct stack *shown)
{
    CLEANUP(stack_deinit) struct stack whole = {0};
    TRY(stack_walk(runtime, crash->os_id, crash->is_managed ? &crash->thread : NULL, WALK_NATIVE, &whole));
    vector_foreach (frame, &whole.frames) {
        if (!frame->code || frame_is_managed(frame))
            break;
        if (frame->is_signal)
            shown->frames.count = 0;
        else
            TRY(vector_push(&shown->frames, *frame));
    }
    if (!shown->failure)
        shown->failure = TAKE(whole.failure);
    return NULL;
}

static enum crash_kind kind_of_signal(const struct crash *crash)
{
    if (crash->signal.number == SIGABRT)
        return CRASH_ABORT;
    if (!is_fault(crash->signal.number) || crash->signal.was_sent || !crash->stack.frames.count)
        return CRASH_SIGNAL;
    const struct stack_frame *top = crash->stack.frames.items;
    // The guard page is met by a probe below the frame, or by the first use of the frame itself.
    uint64_t frame_size = crash->stack.frames.count > 1 ? top[1].sp - top->sp : STACK_WORD;
    if (crash->signal.number == SIGSEGV && crash->signal.has_address &&
        crash->signal.address - top->sp + PROBE_REACH < PROBE_REACH + MIN(frame_size, PROBE_REACH))
        return CRASH_STACK_OVERFLOW;
    return frame_is_managed(top) && top->is_active ? CRASH_ACCESS_VIOLATION : CRASH_NATIVE_FAULT;
}

static struct error *classify(struct runtime *runtime, struct crash *crash, struct top_frames *top)
{
    uint64_t exception = 0;
    enum crash_kind kind = CRASH_NONE;
    bool is_certain;
    TRY(read_top(runtime, crash, top));
    if (crash->is_managed)
        TRY(read_exception(runtime, &crash->thread, &exception, &kind));
    TRY(is_dying(runtime, exception, kind, &is_certain));
    // A thread that aborts inside a catch block has an exception too, but is not dispatching it.
    is_certain |=
        exception && crash->signal.number == SIGABRT && (top->dispatches || kind == CRASH_OUT_OF_MEMORY);
    if (top->fails_fast)
        crash->kind = CRASH_FAIL_FAST;
    else if (is_certain)
        crash->kind = kind;
    crash->exception = top->fails_fast || is_certain ? exception : 0;
    if (!top->fails_fast || kind != CRASH_RUNTIME_ERROR)
        return NULL;
    // FailFast may wrap the exception that it was given in one of the runtime's own.
    struct exception wrapper;
    TRY(exception_read(runtime, exception, &wrapper));
    crash->exception = wrapper.inner;
    return NULL;
}

struct error *crash_find(struct runtime *runtime, struct crash *crash)
{
    TRY(target_signal(runtime->target, &crash->signal));
    CLEANUP(error_cleanup) struct error *error = find_thread(runtime, crash);
    if (!crash->os_id || (error && error_is_fatal(error)))
        return TAKE(error);
    TRY(stack_walk(runtime, crash->os_id, crash->is_managed ? &crash->thread : NULL, 0, &crash->stack));
    struct top_frames top = {0};
    if (!error)
        error = classify(runtime, crash, &top);
    CLEANUP(stack_deinit) struct stack shown = {.failure = TAKE(crash->stack.failure)};
    if (!crash->kind)
        TRY(add_native_frames(runtime, crash, &shown));
    for (size_t i = crash->kind ? top.count : 0; i < crash->stack.frames.count; i++) {
        if (frame_is_managed(&crash->stack.frames.items[i]))
            TRY(vector_push(&shown.frames, crash->stack.frames.items[i]));
    }
    stack_deinit(&crash->stack);
    crash->stack = shown;
    shown = (struct stack){0};
    if (!crash->kind)
        crash->kind = kind_of_signal(crash);
    return TAKE(error);
}

struct error *crash_came_from_outside(const struct crash *crash, bool *result)
{
    *result = false;
    if ((crash->kind != CRASH_ABORT && crash->kind != CRASH_SIGNAL) || crash->stack.failure)
        return NULL;
    vector_foreach (frame, &crash->stack.frames) {
        const char *symbol = NULL;
        uint64_t start;
        if (!frame_is_managed(frame) && frame->code->library)
            TRY(native_library_symbol(frame->code->library, frame->code->address, &symbol, &start));
        if (strings_are_equal(symbol, "abort") || strings_are_equal(symbol, "raise") ||
            strings_are_equal(symbol, "gsignal"))
            return NULL;
    }
    *result = true;
    return NULL;
}

void crash_deinit(struct crash *crash)
{
    stack_deinit(&crash->stack);
}
