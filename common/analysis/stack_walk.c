// Managed frames are unwound by their unwind info. Native code is crossed in two ways: by its own unwind
// tables, and by the runtime's next transition. The first is more exact, since the runtime records
// nothing for its helpers; the second needs no files, and overrules the first where they disagree.
#include "analysis/stack_walk.h"

#include "base/first_error.h"
#include "contracts/reader.h"
#include "image/native_unwind.h"

#include <inttypes.h>

enum { MAX_STACK_SWITCHES = 16 };

struct position {
    struct registers registers;
    bool is_active;
    const struct frame_code *code;
};

struct walk {
    struct runtime *runtime;
    const struct managed_thread *thread;
    unsigned options;
    struct stack *stack;
    transition_list transitions;
    size_t next_transition;
    struct error *transitions_failure; // what ended their list early
    struct hijack hijack;
    struct position at;
    uint64_t managed_sp; // that of the last managed frame's caller
    bool is_done;
};

static void walk_deinit(struct walk *walk)
{
    vector_deinit(&walk->transitions);
    error_destroy(walk->transitions_failure);
}

static uint64_t sp_of(const struct registers *registers)
{
    return registers->values[X64_RSP];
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
    struct stack_frame frame = {at->registers.values[X64_RIP], sp_of(&at->registers), at->code,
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
    return frame_code_find(walk->runtime, at->registers.values[X64_RIP] - !at->is_active, &at->code);
}

static const struct transition *next_transition(const struct walk *walk)
{
    return walk->next_transition < walk->transitions.count ? &walk->transitions.items[walk->next_transition]
                                                           : NULL;
}

static struct error *bad_return_error(const struct registers *caller)
{
    return error_new(ERROR_BAD_DATA,
                     "the word at 0x%" PRIx64 " is 0x%" PRIx64
                     ", which is no return address, so the stack is overwritten there",
                     sp_of(caller) - X64_WORD, caller->values[X64_RIP]);
}

static struct error *step_over_runtime_code(struct walk *walk)
{
    if (walk->at.code->owner == CODE_MANAGED || walk->options & WALK_NATIVE)
        TRY(add_position(walk, &walk->at));
    struct position caller = {0};
    TRY(frame_unwind(walk->runtime, walk->at.code, walk->at.is_active, &walk->at.registers,
                     &caller.registers));
    if (walk->hijack.slot == sp_of(&caller.registers) - X64_WORD) {
        READER(in, walk->runtime);
        caller.registers.values[X64_RIP] = read_pointer(&in, walk->hijack.original);
        TRY(reader_finish(&in));
        walk->stack->hijacked =
            (struct stack_quirk){walk->at.code->address, walk->hijack.slot, walk->hijack.original};
    }
    TRY(locate(walk, &caller));
    if (caller.code->owner == CODE_NONE || !caller.code->ends_call)
        return bad_return_error(&caller.registers);
    walk->at = caller;
    walk->managed_sp = sp_of(&caller.registers);
    while (next_transition(walk) && sp_of(&next_transition(walk)->registers) < walk->managed_sp)
        walk->next_transition++;
    return NULL;
}

// After a call through a bad pointer, and at the jump of a PLT entry, the return address is still on top.
// libcoreclr's PLT has no unwind information.
static bool is_just_called(const struct position *at)
{
    return at->is_active && (at->code->owner == CODE_NONE || at->code->jumps_through_table);
}

// The C library ends the unwind table of clone before its system call, since two threads return from that.
static struct error *is_cloning(struct walk *walk, const struct position *at, bool *result)
{
    static const uint8_t call_and_test[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    enum { SYSTEM_CALL_SIZE = 2 };
    void *frame;
    CLEANUP(error_cleanup)
    struct error *no_table = native_library_frame(at->code->library, at->code->address, &frame);
    uint8_t code[sizeof call_and_test] = {0};
    if (no_table)
        TRY(error_unless_fatal(
            fallback_read(walk->runtime->files, at->code->address - SYSTEM_CALL_SIZE, code, sizeof code)));
    *result = memcmp(code, call_and_test, sizeof code) == 0 && at->registers.values[X64_RAX];
    return NULL;
}

static struct error *step_out_of_call(struct walk *walk, const struct position *at, struct registers *caller)
{
    READER(in, walk->runtime);
    *caller = at->registers;
    caller->values[X64_RIP] = read_uint(&in, sp_of(caller), X64_WORD);
    caller->values[X64_RSP] += X64_WORD;
    return reader_finish(&in);
}

static struct error *step_over_native(struct walk *walk, struct position *at, enum native_step *step)
{
    struct position caller = {0};
    *step = NATIVE_RETURNS;
    if (at->code->is_trampoline && at->code->rule.is_signal)
        *step = NATIVE_INTERRUPTED;
    bool is_frameless = is_just_called(at);
    if (!is_frameless && at->is_active && at->code->library)
        TRY(is_cloning(walk, at, &is_frameless));
    if (is_frameless)
        TRY(step_out_of_call(walk, at, &caller.registers));
    else if (at->code->is_trampoline)
        TRY(frame_unwind(walk->runtime, at->code, false, &at->registers, &caller.registers));
    else if (at->code->library)
        TRY(native_unwind(walk->runtime->target, at->code->library, at->code->address, &at->registers,
                          &caller.registers, step));
    else
        return error_new(ERROR_NOT_FOUND, "the code at 0x%" PRIx64 " has no unwind information",
                         at->registers.values[X64_RIP]);
    if (*step == NATIVE_OUTERMOST)
        return NULL;
    TRY(frame_mend_saved_registers(walk->runtime, at->code, &at->registers, &caller.registers));
    caller.is_active = *step == NATIVE_INTERRUPTED;
    TRY(locate(walk, &caller));
    bool is_plausible = caller.code->owner == CODE_NATIVE
                            ? at->code->library || caller.code->ends_call
                            : caller.code->owner != CODE_NONE && caller.code->ends_call;
    if (!is_plausible && !caller.is_active)
        return bad_return_error(&caller.registers);
    *at = caller;
    return NULL;
}

// Unwinds to the next code of the runtime's. At the thread's start instead, `at->code` becomes NULL.
static struct error *unwind_native_run(struct walk *walk, struct position *at)
{
    for (unsigned switches = 0; at->code->owner == CODE_NATIVE || at->code->owner == CODE_NONE;) {
        uint64_t sp = sp_of(&at->registers);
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
        if (sp_of(&at->registers) <= sp && ++switches > MAX_STACK_SWITCHES)
            return error_new(ERROR_BAD_DATA, "the native frames at 0x%" PRIx64 " lead in a circle", sp);
    }
    return NULL;
}

// `arrival` is where native unwinding led, if anywhere. It knows more registers.
static struct error *take_transition(struct walk *walk, const struct position *arrival)
{
    const struct transition *transition = &walk->transitions.items[walk->next_transition++];
    struct position at = {transition->registers, transition->is_interrupted};
    bool is_same_frame = arrival && sp_of(&arrival->registers) == sp_of(&at.registers);
    for (unsigned which = 0; is_same_frame && which < X64_REGISTER_COUNT; which++) {
        if (!register_is_known(&at.registers, which) && register_is_known(&arrival->registers, which))
            register_set(&at.registers, which, arrival->registers.values[which]);
    }
    TRY(locate(walk, &at));
    if (at.code->owner == CODE_NONE || sp_of(&at.registers) < walk->managed_sp)
        return error_new(ERROR_BAD_DATA, "the runtime's Frame at 0x%" PRIx64 " is overwritten",
                         transition->address);
    walk->at = at;
    struct stack_frame frame = {at.registers.values[X64_RIP], transition->address,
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
        register_is_known(&arrival->registers, X64_RAX) ||
        arrival->registers.values[X64_RIP] != real->values[X64_RIP] ||
        sp_of(&arrival->registers) == sp_of(real))
        return;
    walk->stack->moved = (struct stack_quirk){real->values[X64_RIP], sp_of(&arrival->registers), sp_of(real)};
    arrival->registers.values[X64_RSP] = sp_of(real);
}

// A P/Invoke stub's Frame goes on naming the native call after it has returned, while the stub calls helpers.
static bool has_moved_on(const struct walk *walk, const struct transition *transition,
                         const struct position *arrival)
{
    return walk->thread->is_cooperative && transition->cause == CAUSE_NATIVE_CALL &&
           arrival->registers.values[X64_RIP] != transition->registers.values[X64_RIP];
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
    uint64_t arrival_sp = sp_of(&arrival.registers);
    if (has_arrived &&
        (arrival_sp < walk->managed_sp || (transition && arrival_sp > sp_of(&transition->registers)))) {
        drop_frames_from(walk, MIN(first + 1, walk->stack->frames.count));
        failure =
            error_new(ERROR_BAD_DATA, "the unwind tables of native code disagree with the runtime's Frames");
        has_arrived = false;
    }
    if (has_arrived && (is_newest || shows_all) &&
        (!transition || arrival_sp < sp_of(&transition->registers) ||
         (is_newest && has_moved_on(walk, transition, &arrival)))) {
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
    struct walk walk = {.runtime = runtime, .thread = thread, .options = options, .stack = stack};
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
