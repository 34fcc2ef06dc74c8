#include "analysis/stack_roots.h"

#include "analysis/call_arguments.h"
#include "analysis/frame_roots.h"
#include "base/cleanup.h"
#include "contracts/collectible.h"

#include <inttypes.h>

static void call_arguments_deinit(struct call_arguments *arguments)
{
    vector_deinit(&arguments->words);
}

static struct error *add_transition(struct frame_scan *scan, const struct stack_frame *frame,
                                    uint64_t caller_sp)
{
    memset(scan->places, 0, sizeof scan->places);
    scan->doubtful_registers = 0;
    if (frame->cause != CAUSE_CALL && frame->cause != CAUSE_HELPER_CALL)
        return NULL;
    struct root_sink *sink = &scan->sink;
    sink->owner = (struct stack_root){.ip = frame->ip, .sp = frame->sp, .holder = frame->transition};
    CLEANUP(call_arguments_deinit) struct call_arguments arguments = {0};
    CLEANUP(vector_deinit) address_list keepers = {0};
    TRY(sink_step_over(sink, call_arguments_read(sink->runtime, frame, &arguments)));
    vector_foreach (word, &arguments.words)
        TRY(sink_add_word(sink, (struct stack_root){.slot = word->slot,
                                                    .is_interior = word->kind == ARGUMENT_INTERIOR,
                                                    .is_conservative = word->kind == ARGUMENT_UNKNOWN}));
    if (arguments.has_more && !scan->loose_arguments)
        scan->loose_arguments = caller_sp;
    if (arguments.method_desc)
        TRY(sink_step_over(sink, collectible_method_keepers(sink->runtime, arguments.method_desc, &keepers)));
    return sink_add_all(&scan->sink, &keepers);
}

// In cooperative mode no GC can start, so the runtime's code holds references without telling of them.
static struct error *add_running_code(struct frame_scan *scan, const struct stack *stack)
{
    if (!scan->sink.thread->is_cooperative && !stack->failure)
        return NULL;
    const struct cpu *cpu = scan->sink.runtime->cpu;
    uint64_t sp = 0;
    TRY(sink_step_over(&scan->sink,
                       target_register(scan->sink.runtime->target, scan->sink.thread->os_id, "sp", &sp)));
    const struct stack_frame *newest = stack->frames.count ? stack->frames.items : NULL;
    if (newest && frame_is_managed(newest) && newest->is_active && newest->sp == sp)
        return NULL;
    uint64_t end = newest ? stack->registers.items->values[cpu->sp] : scan->sink.bounds.end;
    // A stub that leaves no Frame may be passing a call on.
    scan->is_in_helper = newest && !newest->transition && !newest->is_active;
    scan->loose_arguments = scan->is_in_helper ? end : 0;
    scan->doubtful_registers = scan->is_in_helper ? cpu->callee_saved : 0;
    return sink_guess_newer(&scan->sink, end);
}

static struct error *add_unwalked(struct frame_scan *scan, struct stack *stack)
{
    if (stack->frames.count) {
        const struct registers *last = &stack->registers.items[stack->frames.count - 1];
        uint64_t sp = last->values[scan->sink.runtime->cpu->sp];
        scan->sink.owner = (struct stack_root){.sp = sp, .holder = "frames that cannot be walked"};
        TRY(sink_guess_registers(&scan->sink, last));
        TRY(sink_guess_words(&scan->sink, sp, scan->sink.bounds.end));
    }
    return sink_step_over(&scan->sink, TAKE(stack->failure));
}

static struct error *add_protected(struct frame_scan *scan)
{
    struct root_sink *sink = &scan->sink;
    CLEANUP(vector_deinit) protected_words_list list = {0};
    struct error *error = thread_protected_words(sink->runtime, scan->sink.thread, &list);
    bool is_cut = error;
    TRY(sink_step_over(sink, error));
    vector_foreach (words, &list) {
        sink->owner = (struct stack_root){.sp = words->record, .holder = words->holder};
        if (words->is_mixed)
            TRY(sink_guess_words(sink, words->range.start, words->range.end));
        for (uint64_t slot = words->range.start; !words->is_mixed && slot < words->range.end;
             slot += STACK_WORD)
            TRY(sink_add_word(sink, (struct stack_root){.slot = slot,
                                                        .is_interior = words->is_interior,
                                                        .is_pinned = words->is_pinned}));
    }
    return is_cut ? sink_guess_newer(&scan->sink, sink->bounds.end) : NULL;
}

struct error *stack_roots_list(struct runtime *runtime, const struct managed_thread *thread,
                               stack_root_list *roots)
{
    if (!thread->os_id)
        return NULL;
    CLEANUP(frame_scan_deinit) struct frame_scan scan = {{runtime, thread, .roots = roots}};
    CLEANUP(stack_deinit) struct stack stack = {0};
    TRY(thread_stack_bounds(runtime, thread, &scan.sink.bounds));
    TRY(gc_heap_read(runtime, &scan.sink.heap));
    TRY(stack_walk(runtime, thread->os_id, thread, WALK_REGISTERS, &stack));
    struct error *error = thread_unwound_ranges(runtime, thread, &scan.unwound);
    scan.is_unwinding_unknown = error;
    TRY(sink_step_over(&scan.sink, error));
    TRY(add_running_code(&scan, &stack));
    enum transition_cause cause = CAUSE_OTHER;
    for (size_t i = 0; i < stack.frames.count; i++) {
        const struct stack_frame *frame = &stack.frames.items[i];
        const struct registers *registers = &stack.registers.items[i];
        TRY(frame->transition ? add_transition(&scan, frame, registers->values[runtime->cpu->sp])
                              : frame_roots_add(&scan, frame, registers, cause));
        cause = frame->cause;
        scan.is_in_helper = false;
    }
    if (stack.failure)
        TRY(add_unwalked(&scan, &stack));
    TRY(add_protected(&scan));
    return error_context(TAKE(scan.sink.failure), "the roots of thread 0x%" PRIx64 " are partly guessed",
                         thread->os_id);
}
