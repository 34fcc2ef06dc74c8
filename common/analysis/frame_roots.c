// A handler is a function of its own that works on its method's frame, and describes all of that frame. So of
// the frames that share a frame pointer only the newest counts. A filter is the exception: the exception may
// yet go elsewhere, so the frame that it interrupted counts too.
#include "analysis/frame_roots.h"

#include "analysis/frame_slots.h"
#include "contracts/collectible.h"
#include "contracts/reader.h"

#include <inttypes.h>

void frame_scan_deinit(struct frame_scan *scan)
{
    error_cleanup(&scan->sink.failure);
    vector_deinit(&scan->unwound);
    map_deinit(&scan->handlers);
}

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

static struct error *add_register(struct frame_scan *scan, const struct activation *at,
                                  struct stack_root root, unsigned which)
{
    const struct cpu *cpu = scan->sink.runtime->cpu;
    // At a call, these are for its result, which is not there yet.
    bool has_scratch = at->cause == CAUSE_HIJACK || (at->frame->is_active && at->cause != CAUSE_EXCEPTION);
    if (!has_scratch && !(cpu->callee_saved >> which & 1))
        return NULL;
    if (register_is_known(at->registers, which)) {
        root.value = at->registers->values[which];
        root.slot = scan->places[which];
        root.register_name = register_name(cpu, which);
        root.is_conservative = scan->doubtful_registers >> which & 1;
        return sink_add(&scan->sink, root);
    }
    // It is still in the register, or some newer frame has saved it.
    struct stack_root owner = scan->sink.owner;
    if (!scan->has_guessed_registers)
        TRY(sink_guess_newer(&scan->sink, at->frame->sp));
    scan->has_guessed_registers = true;
    scan->sink.owner = owner;
    return NULL;
}

// Shared code keeps alive the collectible types that it is running for.
static struct error *add_context_keepers(struct frame_scan *scan, const struct activation *at)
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
    return sink_add_all(&scan->sink, &keepers);
}

static struct error *add_exactly(struct frame_scan *scan, const struct activation *at)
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

static struct error *add_by_guess(struct frame_scan *scan, const struct activation *at)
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
    for (unsigned which = 0; at->frame->code->rule.saved >> which; which++) {
        if (at->frame->code->rule.saved >> which & 1)
            end = MIN(end, at->caller_sp - at->frame->code->rule.slots[which]);
    }
    return end;
}

// They are at the bottom of the caller's frame, which may be that of native code before this one.
static struct error *add_loose_arguments(struct frame_scan *scan, const struct activation *at)
{
    uint64_t start = scan->loose_arguments;
    scan->loose_arguments = 0;
    return sink_guess_words(&scan->sink, start, start < at->frame->sp ? at->frame->sp : end_of_outgoing(at));
}

static uint64_t handler_key(const struct frame_scan *scan, const struct activation *at, bool is_exact)
{
    return at->registers->values[scan->sink.runtime->cpu->fp] + is_exact;
}

static bool has_handler(const struct frame_scan *scan, const struct activation *at, bool is_exact)
{
    const struct code_block *body = map_get(&scan->handlers, handler_key(scan, at, is_exact));
    return body && body->start == at->frame->code->body.start;
}

enum standing { FRAME_LIVE, FRAME_DEAD, FRAME_DOUBTFUL };

static enum standing standing_of(const struct frame_scan *scan, const struct activation *at)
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

static struct error *add_activation(struct frame_scan *scan, struct activation *at)
{
    const struct code_block *body = &at->frame->code->body;
    bool is_aborted = at->cause == CAUSE_EXCEPTION;
    scan->sink.owner =
        (struct stack_root){.ip = at->frame->ip, .sp = at->frame->sp, .method_desc = body->method_desc};
    TRY(sink_step_over(&scan->sink, frame_slots_find(scan->sink.runtime, at->frame, is_aborted, &at->slots)));
    if (at->slots && at->slots->damage)
        TRY(sink_step_over(&scan->sink, error_new(ERROR_BAD_DATA, "%s", at->slots->damage)));
    if (at->slots)
        TRY(sink_add_all(&scan->sink, &at->slots->keepers));
    if (scan->loose_arguments)
        TRY(add_loose_arguments(scan, at));
    enum standing standing = standing_of(scan, at);
    if (standing == FRAME_DEAD)
        return NULL;
    bool is_at_safe_point = is_aborted || (!at->frame->is_active && !scan->is_in_helper);
    const struct gc_liveness *liveness = at->slots ? &at->slots->liveness : NULL;
    bool is_exact =
        standing == FRAME_LIVE && liveness && (liveness->is_described || is_at_safe_point) &&
        (!liveness->has_frame_register || register_is_known(at->registers, liveness->frame_register));
    TRY(is_exact ? add_exactly(scan, at) : add_by_guess(scan, at));
    if (!body->funclet_start || (at->slots && at->slots->is_filter))
        return NULL;
    return map_put(&scan->handlers, handler_key(scan, at, is_exact), (void *)body);
}

// An active frame may be in its prologue or epilogue, and so have saved less than its rule says.
static void note_saved_registers(struct frame_scan *scan, const struct activation *at)
{
    const struct frame_rule *rule = &at->frame->code->rule;
    bool is_settled = !at->frame->is_active || (at->slots && at->slots->liveness.is_described);
    scan->doubtful_registers &= ~rule->saved;
    for (unsigned which = 0; rule->saved >> which; which++) {
        if (rule->saved >> which & 1)
            scan->places[which] = is_settled ? at->caller_sp - rule->slots[which] : 0;
    }
}

struct error *frame_roots_add(struct frame_scan *scan, const struct stack_frame *frame,
                              const struct registers *registers, enum transition_cause cause)
{
    struct registers caller;
    struct error *error =
        frame_unwind(scan->sink.runtime, frame->code, frame->is_active, registers, &caller, NULL);
    // Then the walk has ended here too, and says why.
    if (error)
        return error_unless_fatal(error);
    struct activation at = {frame, registers, caller.values[scan->sink.runtime->cpu->sp], cause};
    TRY(add_activation(scan, &at));
    note_saved_registers(scan, &at);
    return NULL;
}
