// A handler is a function of its own that works on its method's frame, and describes all of that frame. So of
// the frames that share a frame pointer only the newest counts. A filter is the exception: the exception may
// yet go elsewhere, so the frame that it interrupted counts too.
#include "analysis/stack_roots.h"

#include "analysis/call_arguments.h"
#include "analysis/frame_slots.h"
#include "analysis/root_sink.h"
#include "contracts/collectible.h"
#include "contracts/reader.h"

#include <inttypes.h>

// Native code may keep values this far below its stack pointer.
enum { RED_ZONE = 128 };

static const char native_code[] = "native code";

struct scan {
    struct root_sink sink;
    const struct managed_thread *thread;
    struct stack stack;
    stack_range_list unwound;
    bool is_unwinding_unknown;
    struct map handlers;      // the bodies of those seen so far, by handler_key
    uint64_t places[X64_RIP]; // where newer frames have saved the registers, or zero
    uint64_t loose_arguments; // where stack arguments begin that nothing has described, or zero
    bool has_guessed_registers;
};

static void scan_deinit(struct scan *scan)
{
    error_cleanup(&scan->sink.failure);
    stack_deinit(&scan->stack);
    vector_deinit(&scan->unwound);
    map_deinit(&scan->handlers);
}

// One managed frame.
struct activation {
    const struct stack_frame *frame;
    const struct registers *registers;
    uint64_t caller_sp;
    enum transition_cause cause; // of its being left
    const struct frame_slots *slots;
};

static uint64_t slot_address(const struct activation *at, const struct gc_slot *slot)
{
    uint64_t base = slot->base == SLOT_FROM_CALLER_SP ? at->caller_sp
                    : slot->base == SLOT_FROM_SP      ? at->frame->sp
                                                 : at->registers->values[at->slots->liveness.frame_register];
    return base + (uint64_t)(int64_t)slot->offset;
}

static struct error *guess_newer(struct scan *scan, uint64_t end)
{
    struct registers now;
    struct error *error = target_registers(scan->sink.runtime->target, scan->thread->os_id, &now);
    if (error)
        return sink_step_over(&scan->sink, error);
    scan->sink.owner =
        (struct stack_root){.ip = now.values[X64_RIP], .sp = now.values[X64_RSP], .holder = native_code};
    TRY(sink_guess_registers(&scan->sink, &now));
    return sink_guess_words(&scan->sink, now.values[X64_RSP] - RED_ZONE, end);
}

static struct error *add_register(struct scan *scan, const struct activation *at, struct stack_root root,
                                  unsigned which)
{
    // At a call, these are for its result, which is not there yet.
    bool has_scratch = at->cause == CAUSE_HIJACK || (at->frame->is_active && at->cause != CAUSE_EXCEPTION);
    if (!has_scratch && !(X64_CALLEE_SAVED >> which & 1))
        return NULL;
    if (register_is_known(at->registers, which)) {
        root.value = at->registers->values[which];
        root.slot = scan->places[which];
        root.register_name = register_name(which);
        return sink_add(&scan->sink, root);
    }
    // It is still in the register, or some newer frame has saved it.
    struct stack_root owner = scan->sink.owner;
    if (!scan->has_guessed_registers)
        TRY(guess_newer(scan, at->frame->sp));
    scan->has_guessed_registers = true;
    scan->sink.owner = owner;
    return NULL;
}

static struct error *add_keepers(struct scan *scan, const address_list *keepers)
{
    vector_foreach (keeper, keepers)
        TRY(sink_add(&scan->sink, (struct stack_root){*keeper}));
    return NULL;
}

// Shared code keeps alive the collectible types that it is running for.
static struct error *add_context_keepers(struct scan *scan, const struct activation *at)
{
    const struct gc_liveness *liveness = &at->slots->liveness;
    READER(in, scan->sink.runtime);
    uint64_t context = read_pointer(&in, slot_address(at, &liveness->context_slot));
    TRY(reader_finish(&in));
    uint64_t keeper = 0;
    CLEANUP(vector_deinit) address_list keepers = {0};
    if (context)
        TRY(liveness->context == CONTEXT_METHOD_DESC
                ? collectible_method_keepers(in.runtime, context, &keepers)
                : collectible_type_keeper(in.runtime, context, &keeper));
    TRY(sink_add(&scan->sink, (struct stack_root){keeper}));
    return add_keepers(scan, &keepers);
}

static struct error *add_exactly(struct scan *scan, const struct activation *at)
{
    vector_foreach (slot, &at->slots->liveness.slots) {
        struct stack_root root = {.is_interior = slot->is_interior, .is_pinned = slot->is_pinned};
        if (slot->base == SLOT_IN_REGISTER) {
            TRY(add_register(scan, at, root, (unsigned)slot->offset));
        } else if (!slot->is_untracked || !at->slots->is_filter) {
            root.slot = slot_address(at, slot);
            TRY(sink_add_word(&scan->sink, root));
        }
    }
    if (at->slots->liveness.context == CONTEXT_NONE || at->slots->is_filter)
        return NULL;
    return sink_step_over(&scan->sink,
                          error_context(add_context_keepers(scan, at),
                                        "the instantiation of the code at 0x%" PRIx64, at->frame->ip));
}

static struct error *add_by_guess(struct scan *scan, const struct activation *at)
{
    scan->loose_arguments = at->caller_sp;
    TRY(sink_guess_registers(&scan->sink, at->registers));
    return sink_guess_words(&scan->sink, at->frame->sp, at->caller_sp);
}

// The JIT records no size for outgoing arguments, but they lie below all else in the frame.
static uint64_t end_of_outgoing(const struct activation *at)
{
    if (!at->slots)
        return at->caller_sp;
    uint64_t end = at->caller_sp;
    vector_foreach (slot, &at->slots->liveness.slots) {
        if (slot->base != SLOT_IN_REGISTER && slot_address(at, slot) >= at->frame->sp)
            end = MIN(end, slot_address(at, slot));
    }
    for (unsigned which = 0; which < X64_RIP; which++) {
        if (at->frame->code->rule.saved >> which & 1)
            end = MIN(end, at->caller_sp - at->frame->code->rule.slots[which]);
    }
    return end;
}

// They are at the bottom of the caller's frame, which may be that of native code before this one.
static struct error *add_loose_arguments(struct scan *scan, const struct activation *at)
{
    uint64_t start = scan->loose_arguments;
    scan->loose_arguments = 0;
    return sink_guess_words(&scan->sink, start, start < at->frame->sp ? at->frame->sp : end_of_outgoing(at));
}

static uint64_t handler_key(const struct activation *at, bool is_exact)
{
    return at->registers->values[X64_RBP] + is_exact;
}

static bool has_handler(const struct scan *scan, const struct activation *at, bool is_exact)
{
    const struct code_block *body = map_get(&scan->handlers, handler_key(at, is_exact));
    return body && body->start == at->frame->code->body.start;
}

enum standing { FRAME_LIVE, FRAME_DEAD, FRAME_DOUBTFUL };

static enum standing standing_of(const struct scan *scan, const struct activation *at)
{
    if (has_handler(scan, at, true))
        return FRAME_DEAD;
    bool is_doubtful = has_handler(scan, at, false) || scan->is_unwinding_unknown;
    vector_foreach (range, &scan->unwound) {
        if (at->caller_sp > range->start && at->caller_sp <= range->end)
            return FRAME_DEAD;
        // Between two handlers, its GC info is that of a place that it has left.
        is_doubtful |= at->frame->sp == range->end;
    }
    return is_doubtful ? FRAME_DOUBTFUL : FRAME_LIVE;
}

static struct error *add_activation(struct scan *scan, struct activation *at)
{
    const struct code_block *body = &at->frame->code->body;
    bool is_aborted = at->cause == CAUSE_EXCEPTION;
    scan->sink.owner =
        (struct stack_root){.ip = at->frame->ip, .sp = at->frame->sp, .method_desc = body->method_desc};
    TRY(sink_step_over(&scan->sink, frame_slots_find(scan->sink.runtime, at->frame, is_aborted, &at->slots)));
    if (at->slots && at->slots->damage)
        TRY(sink_step_over(&scan->sink, error_new(ERROR_BAD_DATA, "%s", at->slots->damage)));
    if (at->slots)
        TRY(add_keepers(scan, &at->slots->keepers));
    if (scan->loose_arguments)
        TRY(add_loose_arguments(scan, at));
    enum standing standing = standing_of(scan, at);
    if (standing == FRAME_DEAD)
        return NULL;
    // The newest frame can be anywhere, or in a call during which the JIT knows that no GC starts.
    bool is_at_safe_point = is_aborted || (!at->frame->is_active && at->frame != scan->stack.frames.items);
    const struct gc_liveness *liveness = at->slots ? &at->slots->liveness : NULL;
    bool is_exact =
        standing == FRAME_LIVE && liveness && (liveness->is_described || is_at_safe_point) &&
        (!liveness->has_frame_register || register_is_known(at->registers, liveness->frame_register));
    TRY(is_exact ? add_exactly(scan, at) : add_by_guess(scan, at));
    if (!body->funclet_start || (at->slots && at->slots->is_filter))
        return NULL;
    return map_put(&scan->handlers, handler_key(at, is_exact), (void *)body);
}

// An active frame may be in its prologue or epilogue, and so have saved less than its rule says.
static void note_saved_registers(struct scan *scan, const struct activation *at)
{
    const struct frame_rule *rule = &at->frame->code->rule;
    bool is_settled = !at->frame->is_active || (at->slots && at->slots->liveness.is_described);
    for (unsigned which = 0; which < X64_RIP; which++) {
        if (rule->saved >> which & 1)
            scan->places[which] = is_settled ? at->caller_sp - rule->slots[which] : 0;
    }
}

static struct error *add_managed_frame(struct scan *scan, const struct stack_frame *frame,
                                       const struct registers *registers, enum transition_cause cause)
{
    struct registers caller;
    struct error *error = frame_unwind(scan->sink.runtime, frame->code, frame->is_active, registers, &caller);
    // Then the walk has ended here too, and says why.
    if (error)
        return error_unless_fatal(error);
    struct activation at = {frame, registers, caller.values[X64_RSP], cause};
    TRY(add_activation(scan, &at));
    note_saved_registers(scan, &at);
    return NULL;
}

static void call_arguments_deinit(struct call_arguments *arguments)
{
    vector_deinit(&arguments->words);
}

static struct error *add_transition(struct scan *scan, const struct stack_frame *frame, uint64_t caller_sp)
{
    memset(scan->places, 0, sizeof scan->places);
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
    return add_keepers(scan, &keepers);
}

// In cooperative mode no GC can start, so the runtime's code holds references without telling of them.
static struct error *add_running_code(struct scan *scan)
{
    const struct stack *stack = &scan->stack;
    if (!scan->thread->is_cooperative && !stack->failure)
        return NULL;
    uint64_t sp = 0;
    TRY(sink_step_over(&scan->sink,
                       target_register(scan->sink.runtime->target, scan->thread->os_id, "sp", &sp)));
    const struct stack_frame *newest = stack->frames.count ? stack->frames.items : NULL;
    if (newest && frame_is_managed(newest) && newest->is_active && newest->sp == sp)
        return NULL;
    uint64_t end = newest ? stack->registers.items->values[X64_RSP] : scan->sink.bounds.end;
    // A stub that leaves no Frame may be passing a call on.
    if (newest && !newest->transition)
        scan->loose_arguments = end;
    return guess_newer(scan, end);
}

static struct error *add_unwalked(struct scan *scan)
{
    struct stack *stack = &scan->stack;
    if (stack->frames.count) {
        const struct registers *last = &stack->registers.items[stack->frames.count - 1];
        scan->sink.owner =
            (struct stack_root){.sp = last->values[X64_RSP], .holder = "frames that cannot be walked"};
        TRY(sink_guess_registers(&scan->sink, last));
        TRY(sink_guess_words(&scan->sink, last->values[X64_RSP], scan->sink.bounds.end));
    }
    return sink_step_over(&scan->sink, TAKE(stack->failure));
}

static struct error *add_protected(struct scan *scan)
{
    struct root_sink *sink = &scan->sink;
    CLEANUP(vector_deinit) protected_words_list list = {0};
    struct error *error = thread_protected_words(sink->runtime, scan->thread, &list);
    bool is_cut = error;
    TRY(sink_step_over(sink, error));
    vector_foreach (words, &list) {
        sink->owner = (struct stack_root){.sp = words->record, .holder = words->holder};
        if (words->is_mixed)
            TRY(sink_guess_words(sink, words->range.start, words->range.end));
        for (uint64_t slot = words->range.start; !words->is_mixed && slot < words->range.end;
             slot += X64_WORD)
            TRY(sink_add_word(sink, (struct stack_root){.slot = slot,
                                                        .is_interior = words->is_interior,
                                                        .is_pinned = words->is_pinned}));
    }
    return is_cut ? guess_newer(scan, sink->bounds.end) : NULL;
}

struct error *stack_roots_list(struct runtime *runtime, const struct managed_thread *thread,
                               stack_root_list *roots)
{
    if (!thread->os_id)
        return NULL;
    CLEANUP(scan_deinit) struct scan scan = {{runtime, .roots = roots}, thread};
    TRY(thread_stack_bounds(runtime, thread, &scan.sink.bounds));
    TRY(gc_heap_read(runtime, &scan.sink.heap));
    TRY(stack_walk(runtime, thread->os_id, thread, WALK_REGISTERS, &scan.stack));
    struct error *error = thread_unwound_ranges(runtime, thread, &scan.unwound);
    scan.is_unwinding_unknown = error;
    TRY(sink_step_over(&scan.sink, error));
    TRY(add_running_code(&scan));
    enum transition_cause cause = CAUSE_OTHER;
    for (size_t i = 0; i < scan.stack.frames.count; i++) {
        const struct stack_frame *frame = &scan.stack.frames.items[i];
        const struct registers *registers = &scan.stack.registers.items[i];
        TRY(frame->transition ? add_transition(&scan, frame, registers->values[X64_RSP])
                              : add_managed_frame(&scan, frame, registers, cause));
        cause = frame->cause;
    }
    if (scan.stack.failure)
        TRY(add_unwalked(&scan));
    TRY(add_protected(&scan));
    return error_context(TAKE(scan.sink.failure), "the roots of thread 0x%" PRIx64 " are partly guessed",
                         thread->os_id);
}
