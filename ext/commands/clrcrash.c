#include "analysis/crash.h"
#include "analysis/crash_signature.h"
#include "base/cleanup.h"
#include "commands/exception_output.h"
#include "commands/frame_output.h"
#include "commands/thread_output.h"
#include "commands/verdict.h"
#include "contracts/feature_checks.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_MESSAGE_LENGTH = 4096, TOP_FRAMES = 12 };

static const char *const reasons[CRASH_KIND_COUNT] = {
    [CRASH_UNHANDLED_EXCEPTION] = "An exception was not handled",
    [CRASH_OUT_OF_MEMORY] = "Out of memory",
    [CRASH_STACK_OVERFLOW] = "Stack overflow",
    [CRASH_FAIL_FAST] = "Environment.FailFast was called",
    [CRASH_RUNTIME_ERROR] = "A fatal error inside the runtime",
    [CRASH_ACCESS_VIOLATION] = "Managed code faulted",
    [CRASH_NATIVE_FAULT] = "Native code faulted",
    [CRASH_ABORT] = "The process aborted",
    [CRASH_SIGNAL] = "The process took a deadly signal",
};

static void put_signal(struct writer *out, const struct stop_signal *signal)
{
    char name[24];
    const char *abbreviation = sigabbrev_np(signal->number);
    if (abbreviation)
        snprintf(name, sizeof name, "SIG%s", abbreviation);
    else
        snprintf(name, sizeof name, "%d", signal->number);
    out_string(out, "signal", "Signal", signal->number ? name : NULL);
    if (signal->has_address)
        out_address(out, "fault_address", "Fault Address", signal->address);
    else
        out_null(out, "fault_address");
}

static struct error *give_verdict(const struct crash *crash, struct text *signature, struct verdict *verdict)
{
    verdict->kind = crash_kind_name(crash->kind);
    text_printf(&verdict->summary, "%s%s, in thread 0x%" PRIx64, reasons[crash->kind],
                verdict->is_proved ? "" : " (suspected)", crash->os_id);
    text_append(&verdict->signature, text_string(signature));
    if (crash->exception)
        text_printf(&verdict->next, "pe -nested -lines %" PRIx64 "\n", crash->exception);
    text_printf(&verdict->next, "setthread -t 0x%" PRIx64 "\nclrstack %s\n", crash->os_id,
                crash->is_managed && crash->kind != CRASH_NATIVE_FAULT ? "-a" : "-f");
    return error_unless_fatal(crash_came_from_outside(crash, &verdict->is_from_outside));
}

static struct error *put_signature(struct invocation *call, struct runtime *runtime,
                                   const struct crash *crash)
{
    CLEANUP(text_deinit) struct text signature = {0};
    TRY(out_tolerate(call->out, error_context(crash_signature(runtime, crash, &signature),
                                              "the signature is incomplete")));
    if (call->verdict)
        TRY(give_verdict(crash, &signature, call->verdict));
    return call->verdict && !call->out->json ? text_error(&signature) : signature_put(call->out, &signature);
}

// One screen: the frames that failed, and for an overflow all, since they fold.
static struct error *put_stack(const struct all_threads *threads, const struct crash *crash)
{
    struct writer *out = threads->out;
    const struct stack *stack = &crash->stack;
    size_t native_count = 0;
    while (native_count < stack->frames.count && !frame_is_managed(&stack->frames.items[native_count]))
        native_count++;
    size_t count = stack->frames.count;
    if (!out->json && crash->kind != CRASH_STACK_OVERFLOW)
        count = MIN(count, native_count + TOP_FRAMES);
    out_blank_line(out);
    out_begin_object(out, "thread");
    TRY(thread_put_heading(threads, crash->os_id, crash->is_managed ? &crash->thread : NULL));
    TRY(frames_put(threads->runtime, out, stack->frames.items, count,
                   (struct frame_style){.hides_places = !out->json}));
    if (count < stack->frames.count)
        out_line(out, "    ... and %zu more, which clrstack shows", stack->frames.count - count);
    TRY(stack_put_ending(out, crash->os_id, stack->failure));
    out_end(out);
    return NULL;
}

static struct error *put_no_crash(struct invocation *call, struct runtime *runtime)
{
    struct writer *out = call->out;
    out_null(out, "thread");
    if (writer_is_complete(out))
        out_line(out, "No thread has crashed%s.%s",
                 target_about(runtime->target)->core_path ? ": the dump was taken of a running process" : "",
                 call->verdict ? "" : " pstacks shows what they are doing.");
    return signature_put(out, NULL);
}

static struct error *run_clrcrash(struct invocation *call)
{
    struct writer *out = call->out;
    CLEANUP(all_threads_deinit) struct all_threads threads = {0};
    CLEANUP(crash_deinit) struct crash crash = {0};
    TRY(all_threads_read(call, &threads));
    struct runtime *runtime = threads.runtime;
    TRY(feature_require(runtime, FEATURE_STACKS));
    TRY(out_tolerate(out, error_context(crash_find(runtime, &crash), "the cause may be misjudged")));
    if (call->verdict)
        call->verdict->is_proved = crash.kind && writer_is_complete(out);
    out_string(out, "kind", NULL, crash_kind_name(crash.kind));
    out_string(out, NULL, "Reason", reasons[crash.kind]);
    put_signal(out, crash.kind ? &crash.signal : &(struct stop_signal){0});
    const char *message = NULL;
    TRY(out_tolerate(out, object_string(runtime, crash.message, MAX_MESSAGE_LENGTH, &message)));
    out_string(out, "message", "Message", message);
    CLEANUP(vector_deinit) exception_entry_list exceptions = {0};
    if (crash.exception)
        TRY(exceptions_collect(runtime, out, (struct exception_entry){crash.exception}, &exceptions));
    TRY(exceptions_put(runtime, out, &exceptions, true));
    if (!crash.kind)
        return put_no_crash(call, runtime);
    TRY(put_signature(call, runtime, &crash));
    return put_stack(&threads, &crash);
}

const struct command clrcrash_command = {
    .name = "clrcrash",
    .spelling = "ClrCrash",
    .summary = "Say which thread crashed, and why",
    .description = "Tells apart an unhandled exception, FailFast, a stack overflow, lack of memory\n"
                   "and a fault in native or managed code. The signature has no addresses, lines or\n"
                   "messages, so dumps of one defect share it; the bucket is its hash.",
    .examples = {"clrcrash", "clrcrash --json"},
    .run = run_clrcrash,
};
