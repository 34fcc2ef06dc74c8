#include "analysis/crash_signature.h"

#include "analysis/method_name.h"
#include "analysis/type_name.h"
#include "base/cleanup.h"
#include "contracts/exception.h"

// Few frames, since the further out they lie, the likelier a later tier has inlined them.
enum { SIGNED_FRAMES = 2, MAX_CAUSES = 64, MIN_RECURSION = 8, RECURSION_SHARE = 1000 };

const char *crash_kind_name(enum crash_kind kind)
{
    static const char *const names[CRASH_KIND_COUNT] = {
        [CRASH_NONE] = "none",
        [CRASH_UNHANDLED_EXCEPTION] = "unhandled-exception",
        [CRASH_OUT_OF_MEMORY] = "out-of-memory",
        [CRASH_STACK_OVERFLOW] = "stack-overflow",
        [CRASH_FAIL_FAST] = "fail-fast",
        [CRASH_RUNTIME_ERROR] = "runtime-error",
        [CRASH_ACCESS_VIOLATION] = "access-violation",
        [CRASH_NATIVE_FAULT] = "native-fault",
        [CRASH_ABORT] = "abort",
        [CRASH_SIGNAL] = "signal",
    };
    return names[kind];
}

// The runtime's own frames differ between its versions, and say nothing of the defect.
static bool is_plumbing(const char *name)
{
    static const char *const prefixes[] = {"ILStubClass.",
                                           "System.Runtime.EH.",
                                           "System.ThrowHelper.",
                                           "System.Diagnostics.",
                                           "System.Runtime.ExceptionServices.",
                                           "System.Runtime.CompilerServices.",
                                           "Internal.Runtime."};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

// Gives NULL for a method to leave out. The result belongs to the runtime.
static struct error *signed_name(struct runtime *runtime, uint64_t method_desc, const char **name)
{
    struct method_desc method;
    CLEANUP(text_deinit) struct text text = {0};
    *name = NULL;
    TRY(method_desc_read(runtime, method_desc, &method));
    TRY(method_open_name_append(runtime, &method, &text));
    if (method.method_class == METHOD_PINVOKE || is_plumbing(text_string(&text)))
        return NULL;
    *name = arena_string(&runtime->arena, text_string(&text));
    return *name ? NULL : error_no_memory();
}

static struct error *append_methods(struct runtime *runtime, const address_list *methods,
                                    struct text *signature)
{
    size_t count = 0;
    for (size_t i = 0; i < methods->count && count < SIGNED_FRAMES; i++) {
        const char *name;
        TRY(signed_name(runtime, methods->items[i], &name));
        if (name)
            text_printf(signature, "%s%s", count++ ? " < " : " in ", name);
    }
    return NULL;
}

// The defect is where the first cause was thrown.
static struct error *append_exception(struct runtime *runtime, uint64_t object, struct text *signature,
                                      address_list *methods)
{
    struct exception exception;
    for (size_t depth = 0; object && depth < MAX_CAUSES; depth++, object = exception.inner) {
        CLEANUP(vector_deinit) trace_element_list trace = {0};
        TRY(exception_read(runtime, object, &exception));
        TRY(exception_trace(runtime, &exception, &trace));
        if (!depth || !exception.inner) {
            text_append(signature, depth ? " from " : " ");
            TRY(type_name_append(runtime, exception.method_table, signature));
        }
        methods->count = trace.count ? 0 : methods->count;
        vector_foreach (element, &trace)
            TRY(vector_push(methods, element->method_desc));
    }
    return NULL;
}

// Which frame runs out of stack is chance, so these are the methods that recur, in the order of their names.
static struct error *append_recursion(struct runtime *runtime, address_list *methods, struct text *signature,
                                      bool *is_recursive)
{
    CLEANUP(vector_deinit) address_list sorted = {0};
    CLEANUP(vector_deinit) VECTOR(const char *) names = {0};
    vector_foreach (method, methods)
        TRY(vector_push(&sorted, *method));
    vector_sort(&sorted);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        const char *name = NULL;
        while (end < sorted.count && sorted.items[end] == sorted.items[first])
            end++;
        if (end - first >= MAX(MIN_RECURSION, sorted.count / RECURSION_SHARE))
            TRY(signed_name(runtime, sorted.items[first], &name));
        if (name)
            TRY(vector_push(&names, name));
    }
    *is_recursive = names.count;
    strings_sort(names.items, names.count);
    vector_foreach (name, &names)
        text_printf(signature, "%s%s", name == names.items ? " in " : ", ", *name);
    return NULL;
}

// Without an offset, which depends on the library's build and on the CPU.
static struct error *append_native(const struct stack_frame *frame, struct text *signature)
{
    const char *symbol;
    uint64_t start;
    struct native_library *library = frame->code->library;
    if (!library)
        return NULL;
    TRY(native_library_symbol(library, frame->code->address, &symbol, &start));
    text_printf(signature, " %s%s%s", path_base_name(native_library_path(library)), symbol ? "!" : "",
                symbol ? symbol : "");
    return NULL;
}

// Between a handler and its own method lie the frames that threw, which did not call it.
static struct error *list_callers(const struct stack *stack, address_list *methods)
{
    uint64_t handling = 0;
    vector_foreach (frame, &stack->frames) {
        const struct code_block *body = frame_is_managed(frame) ? &frame->code->body : NULL;
        if (body && !handling)
            TRY(vector_push(methods, body->method_desc));
        if (body && (!handling || body->method_desc == handling))
            handling = body->funclet_start ? body->method_desc : 0;
    }
    return NULL;
}

struct error *crash_signature(struct runtime *runtime, const struct crash *crash, struct text *signature)
{
    CLEANUP(vector_deinit) address_list methods = {0};
    TRY(list_callers(&crash->stack, &methods));
    text_append(signature, crash_kind_name(crash->kind));
    bool is_recursive = false;
    if (crash->kind == CRASH_STACK_OVERFLOW)
        TRY(append_recursion(runtime, &methods, signature, &is_recursive));
    else if (crash->kind == CRASH_UNHANDLED_EXCEPTION)
        TRY(append_exception(runtime, crash->exception, signature, &methods));
    else if (crash->kind == CRASH_NATIVE_FAULT && crash->stack.frames.count)
        TRY(append_native(crash->stack.frames.items, signature));
    return is_recursive ? NULL : append_methods(runtime, &methods, signature);
}
