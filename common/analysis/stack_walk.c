// Managed frames are unwound by their unwind info. Native code is crossed in two ways: by its own unwind
// tables, and by the runtime's next transition. The first is more exact, since the runtime records
// nothing for its helpers; the second needs no files, and overrules the first where they disagree.
#include "analysis/stack_walk.h"

#include "analysis/native_step.h"
#include "base/first_error.h"
#include "contracts/reader.h"
#include "image/arm64_code.h"

#include <inttypes.h>

enum { MAX_STACK_SWITCHES = 1024, MAX_NATIVE_CALL_SIZE = 128 };

struct position {
    struct registers registers;
    bool is_active;
    const struct frame_code *code;
};

struct walk {
    struct runtime *runtime;
    const struct cpu *cpu;
    const struct managed_thread *thread;
    unsigned options;
    struct stack *stack;
    transition_list transitions;
    size_t next_transition;
    struct error *transitions_failure; // what ended their list early
    struct hijack hijack;
    struct position at;
    uint64_t managed_sp; // that of the last managed frame's caller
    unsigned switches;   // times that the stack pointer has not risen
    bool is_done;
};

static void walk_deinit(struct walk *walk)
{
    vector_deinit(&walk->transitions);
    error_destroy(walk->transitions_failure);
}

static uint64_t sp_of(const struct walk *walk, const struct registers *registers)
{
    return registers->values[walk->cpu->sp];
}

static uint64_t pc_of(const struct walk *walk, const struct registers *registers)
{
    return registers->values[walk->cpu->pc];
}

// Consumes `error`. The first reason is kept, and the walk goes on.
static struct error *note_gap(struct walk *walk, struct error *error)
{
    return first_error_keep(&walk->stack->failure, error);
}

static struct error *add_frame(struct walk *walk, struct stack_frame frame, const struct registers *registers)
{
    TRY(vector_push(&walk->stack->frames, frame));
    return walk->options & WALK_REGISTERS ? vector_push(&walk->stack->registers, *registers) : NULL;
}

static struct error *add_position(struct walk *walk, const struct position *at)
{
    struct stack_frame frame = {pc_of(walk, &at->registers), sp_of(walk, &at->registers), at->code,
                                .is_active = at->is_active};
    return add_frame(walk, frame, &at->registers);
}

static void drop_frames_from(struct walk *walk, size_t count)
{
    walk->stack->frames.count = count;
    walk->stack->registers.count = MIN(walk->stack->registers.count, count);
}

static struct error *locate(struct walk *walk, struct position *at)
{
    return frame_code_find(walk->runtime, pc_of(walk, &at->registers) - !at->is_active, &at->code);
}

static const struct transition *next_transition(const struct walk *walk)
{
    return walk->next_transition < walk->transitions.count ? &walk->transitions.items[walk->next_transition]
                                                           : NULL;
}

// `slot` is where the address was, if that is known.
static struct error *bad_return_error(const struct walk *walk, const struct registers *caller, uint64_t slot)
{
    if (walk->cpu->lr == NO_REGISTER)
        slot = sp_of(walk, caller) - STACK_WORD;
    if (!slot)
        return error_new(ERROR_BAD_DATA,
                         "the frame below 0x%" PRIx64 " returns to 0x%" PRIx64
                         ", which is no return address, so the stack is overwritten there",
                         sp_of(walk, caller), pc_of(walk, caller));
    return error_new(ERROR_BAD_DATA,
                     "the word at 0x%" PRIx64 " is 0x%" PRIx64
                     ", which is no return address, so the stack is overwritten there",
                     slot, pc_of(walk, caller));
}

static struct error *locate_caller(struct walk *walk, struct position *caller)
{
    if (walk->cpu->lr != NO_REGISTER && !caller->is_active)
        TRY(return_address_strip(walk->runtime, &caller->registers.values[walk->cpu->pc]));
    return locate(walk, caller);
}

// On arm64 the false address goes on into the link register, and from there into the stub's own frame.
static struct error *undo_hijack(struct walk *walk, const struct position *at, uint64_t slot,
                                 struct position *caller)
{
    if (!walk->hijack.slot || caller->is_active ||
        (slot != walk->hijack.slot && !caller->code->is_hijack_stub))
        return NULL;
    READER(in, walk->runtime);
    caller->registers.values[walk->cpu->pc] = read_pointer(&in, walk->hijack.original);
    TRY(reader_finish(&in));
    if (slot == walk->hijack.slot)
        walk->stack->hijacked = (struct stack_quirk){at->code->address, slot, walk->hijack.original};
    return locate_caller(walk, caller);
}

static struct error *step_over_runtime_code(struct walk *walk)
{
    if (walk->at.code->owner == CODE_MANAGED || walk->options & WALK_NATIVE)
        TRY(add_position(walk, &walk->at));
    struct position caller;
    uint64_t slot;
    caller.is_active = false;
    TRY(frame_unwind(walk->runtime, walk->at.code, walk->at.is_active, &walk->at.registers, &caller.registers,
                     &slot));
    TRY(locate_caller(walk, &caller));
    TRY(undo_hijack(walk, &walk->at, slot, &caller));
    if (caller.code->owner == CODE_NONE || !caller.code->ends_call)
        return bad_return_error(walk, &caller.registers, slot);
    walk->at = caller;
    walk->managed_sp = sp_of(walk, &caller.registers);
    while (next_transition(walk) && sp_of(walk, &next_transition(walk)->registers) < walk->managed_sp)
        walk->next_transition++;
    return NULL;
}

static struct error *step_over_native(struct walk *walk, struct position *at, enum native_step *step)
{
    struct position caller;
    TRY(native_step(walk->runtime, at->code, at->is_active, &at->registers, &caller.registers, step));
    if (*step == NATIVE_OUTERMOST)
        return NULL;
    caller.is_active = *step == NATIVE_INTERRUPTED;
    TRY(locate_caller(walk, &caller));
    TRY(undo_hijack(walk, at, 0, &caller));
    bool is_plausible = caller.code->owner == CODE_NATIVE
                            ? at->code->library || caller.code->ends_call
                            : caller.code->owner != CODE_NONE && caller.code->ends_call;
    if (!is_plausible && !caller.is_active)
        return bad_return_error(walk, &caller.registers, 0);
    *at = caller;
    return NULL;
}

// Unwinds to the next code of the runtime's. At the thread's start instead, `at->code` becomes NULL.
static struct error *unwind_native_run(struct walk *walk, struct position *at)
{
    while (at->code->owner == CODE_NATIVE || at->code->owner == CODE_NONE) {
        uint64_t sp = sp_of(walk, &at->registers);
        enum native_step step;
        if (walk->options & WALK_NATIVE)
            TRY(add_position(walk, at));
        TRY(step_over_native(walk, at, &step));
        if (step == NATIVE_OUTERMOST) {
            at->code = NULL;
            break;
        }
        if (step == NATIVE_INTERRUPTED && walk->options & WALK_NATIVE)
            walk->stack->frames.items[walk->stack->frames.count - 1].is_signal = true;
        // A signal handler can run on a stack of its own, which may lie anywhere.
        if (sp_of(walk, &at->registers) <= sp && ++walk->switches > MAX_STACK_SWITCHES)
            return error_new(ERROR_BAD_DATA, "the native frames at 0x%" PRIx64 " lead in a circle", sp);
    }
    return NULL;
}

// `arrival` is where native unwinding led, if anywhere. It knows more registers.
static struct error *take_transition(struct walk *walk, const struct position *arrival)
{
    const struct transition *transition = &walk->transitions.items[walk->next_transition++];
    struct position at = {transition->registers, transition->is_interrupted};
    bool is_same_frame = arrival && sp_of(walk, &arrival->registers) == sp_of(walk, &at.registers);
    for (unsigned which = 0; is_same_frame && which <= walk->cpu->pc; which++) {
        if (!register_is_known(&at.registers, which) && register_is_known(&arrival->registers, which))
            register_set(&at.registers, which, arrival->registers.values[which]);
    }
    TRY(locate(walk, &at));
    if (at.code->owner == CODE_NONE || sp_of(walk, &at.registers) < walk->managed_sp)
        return error_new(ERROR_BAD_DATA, "the runtime's Frame at 0x%" PRIx64 " is overwritten",
                         transition->address);
    walk->at = at;
    struct stack_frame frame = {pc_of(walk, &at.registers), transition->address,
                                .transition = transition->name, .callee = transition->callee,
                                .cause = transition->cause};
    return add_frame(walk, frame, &at.registers);
}

// After an overflow the runtime goes on with a spare stack, and fakes the faulting frame as if it lay there.
// A real signal frame has all the registers.
static void mend_moved_stack(struct walk *walk, const struct transition *transition, struct position *arrival)
{
    const struct registers *real = &transition->registers;
    if (!arrival->is_active || !transition->is_interrupted ||
        arrival->registers.known == all_registers(walk->cpu) ||
        pc_of(walk, &arrival->registers) != pc_of(walk, real) ||
        sp_of(walk, &arrival->registers) == sp_of(walk, real))
        return;
    walk->stack->moved =
        (struct stack_quirk){pc_of(walk, real), sp_of(walk, &arrival->registers), sp_of(walk, real)};
    arrival->registers.values[walk->cpu->sp] = sp_of(walk, real);
}

// A P/Invoke stub's Frame goes on naming the native call after it has returned, while the stub calls helpers.
// On arm64 it names a place a few instructions before that call.
static struct error *has_moved_on(const struct walk *walk, const struct transition *transition,
                                  const struct position *arrival, bool *result)
{
    uint64_t named = pc_of(walk, &transition->registers);
    uint64_t real = pc_of(walk, &arrival->registers);
    *result = walk->thread->is_cooperative && transition->cause == CAUSE_NATIVE_CALL && real != named;
    if (!*result || walk->cpu != &cpu_arm64 || arrival->is_active || real - named > MAX_NATIVE_CALL_SIZE)
        return NULL;
    READER(in, walk->runtime);
    while (named + ARM64_INSTRUCTION < real &&
           !arm64_is_call((uint32_t)read_constant(&in, named, ARM64_INSTRUCTION)))
        named += ARM64_INSTRUCTION;
    *result = named + ARM64_INSTRUCTION != real;
    return error_unless_fatal(reader_finish(&in));
}

static struct error *step_over_native_run(struct walk *walk, bool is_newest)
{
    const struct transition *transition = next_transition(walk);
    bool shows_all = walk->options & WALK_NATIVE;
    bool is_needed = is_newest || shows_all || (walk->options & WALK_REGISTERS && transition);
    struct position arrival = walk->at;
    size_t first = walk->stack->frames.count;
    CLEANUP(error_cleanup) struct error *failure = is_needed ? unwind_native_run(walk, &arrival) : NULL;
    if (failure && error_is_fatal(failure))
        return TAKE(failure);
    bool has_arrived = is_needed && !failure && arrival.code;
    if (has_arrived && transition)
        mend_moved_stack(walk, transition, &arrival);
    uint64_t arrival_sp = sp_of(walk, &arrival.registers);
    if (has_arrived &&
        (arrival_sp < walk->managed_sp || (transition && arrival_sp > sp_of(walk, &transition->registers)))) {
        drop_frames_from(walk, MIN(first + 1, walk->stack->frames.count));
        failure =
            error_new(ERROR_BAD_DATA, "the unwind tables of native code disagree with the runtime's Frames");
        has_arrived = false;
    }
    bool is_past_call = false;
    if (has_arrived && is_newest && transition)
        TRY(has_moved_on(walk, transition, &arrival, &is_past_call));
    if (has_arrived && (is_newest || shows_all) &&
        (!transition || arrival_sp < sp_of(walk, &transition->registers) || is_past_call)) {
        walk->at = arrival;
        return NULL;
    }
    // Only in cooperative mode can managed code call out and leave no transition.
    if (shows_all || (is_newest && walk->thread && walk->thread->is_cooperative))
        TRY(note_gap(
            walk, error_context(TAKE(failure), "frames may be missing where native code cannot be unwound")));
    if (transition)
        return take_transition(walk, has_arrived ? &arrival : NULL);
    walk->is_done = true;
    return TAKE(walk->transitions_failure);
}

static struct error *run(struct walk *walk, uint64_t os_id)
{
    if (walk->thread) {
        TRY(thread_hijack(walk->runtime, walk->thread, &walk->hijack));
        walk->transitions_failure = transitions_list(walk->runtime, walk->thread, &walk->transitions);
        if (walk->transitions_failure && error_is_fatal(walk->transitions_failure))
            return TAKE(walk->transitions_failure);
    }
    walk->at.is_active = true;
    struct error *no_start = target_registers(walk->runtime->target, os_id, &walk->at.registers);
    if (!no_start)
        no_start = locate(walk, &walk->at);
    bool is_newest = !no_start;
    if (no_start && !walk->transitions.count)
        return no_start;
    if (no_start) {
        TRY(note_gap(walk, error_context(no_start, "its newest frames may be missing")));
        TRY(take_transition(walk, NULL));
    }
    for (; !walk->is_done; is_newest = false) {
        enum code_owner owner = walk->at.code->owner;
        TRY(owner == CODE_MANAGED || owner == CODE_STUB ? step_over_runtime_code(walk)
                                                        : step_over_native_run(walk, is_newest));
    }
    return NULL;
}

struct error *stack_walk(struct runtime *runtime, uint64_t os_id, const struct managed_thread *thread,
                         unsigned options, struct stack *stack)
{
    CLEANUP(walk_deinit)
    struct walk walk = {
        .runtime = runtime, .cpu = runtime->cpu, .thread = thread, .options = options, .stack = stack};
    struct error *error = run(&walk, os_id);
    // What ends the stack matters more than a gap in it.
    if (error)
        error_destroy(TAKE(stack->failure));
    return note_gap(&walk, error);
}

void stack_deinit(struct stack *stack)
{
    vector_deinit(&stack->frames);
    vector_deinit(&stack->registers);
    error_destroy(stack->failure);
    *stack = (struct stack){0};
}
