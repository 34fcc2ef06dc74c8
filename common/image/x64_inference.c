#include "image/x64_inference.h"

#include "base/cleanup.h"
#include "image/x64_flow.h"

static const uint8_t kept_registers[] = {X64_RBP, X64_RBX, X64_R12, X64_R13, X64_R14, X64_R15};

enum { KEPT_FRAME_POINTER = 0, FRAME_POINTER_DEPTH = 2 * STACK_WORD, MAX_DEPTH = 1 << 28 };
enum { CALL_ALIGNMENT = 16, MAX_SWITCHES = 8, ROUNDS = 3, MAX_WORK_PER_STEP = 64 };

enum anchor { UNSEEN, BY_STACK_POINTER, BY_FRAME_POINTER, OUTERMOST, SIGNAL_RETURN, LOST };

// What holds before a step.
struct frame_state {
    int32_t depth; // from the stack pointer to the CFA; zero where a frame pointer stands in for it
    uint8_t anchor;
    uint8_t slots[COUNT_OF(kept_registers)]; // in words below the CFA; zero if the register is not saved
    bool begins_function;
    bool is_settled; // by an earlier trial, so that it can confirm another
};

static const struct frame_state at_entry = {STACK_WORD, BY_STACK_POINTER};

struct inference {
    flow_step_list steps;
    struct frame_state *states;
    uint64_t work_left;
    // Of one trial:
    VECTOR(uint32_t) reached;
    bool is_confirmed;
    bool is_refuted;
    bool has_odd_call; // the stack is not aligned for it, as compilers allow only between their own functions
};

static void inference_deinit(struct inference *inference)
{
    vector_deinit(&inference->steps);
    vector_deinit(&inference->reached);
    free(inference->states);
}

static bool is_tracked(const struct frame_state *state)
{
    return state->anchor == BY_STACK_POINTER || state->anchor == BY_FRAME_POINTER;
}

static bool has_no_frame(const struct frame_state *state)
{
    return state->anchor == BY_STACK_POINTER && state->depth == STACK_WORD;
}

static void lose_depth(struct frame_state *state)
{
    if (state->anchor == BY_FRAME_POINTER)
        state->depth = 0;
    else
        *state = (struct frame_state){.anchor = LOST};
}

static void allocate(struct frame_state *state, int32_t size)
{
    if (!state->depth || state->depth + size < STACK_WORD || state->depth + size > MAX_DEPTH)
        return lose_depth(state);
    state->depth += size;
    for (size_t i = 0; i < COUNT_OF(kept_registers); i++) {
        if (state->slots[i] * STACK_WORD > state->depth)
            state->slots[i] = 0;
    }
}

// A function cannot change such a register before it has saved it, so the first push is of the caller's
// value.
static void push(struct frame_state *state, int32_t which)
{
    allocate(state, STACK_WORD);
    for (size_t i = 0; i < COUNT_OF(kept_registers); i++) {
        if (kept_registers[i] == which && !state->slots[i] && state->depth / STACK_WORD <= UINT8_MAX)
            state->slots[i] = (uint8_t)(state->depth / STACK_WORD);
    }
}

static struct frame_state after(struct frame_state state, const struct flow_step *step)
{
    state.begins_function = state.is_settled = false;
    if (!is_tracked(&state))
        return state;
    bool has_frame_pointer = state.anchor == BY_FRAME_POINTER;
    bool has_saved_it = state.slots[KEPT_FRAME_POINTER];
    switch (step->effect) {
    case FLOW_PUSH:
        push(&state, step->operand);
        break;
    case FLOW_POP:
        if (has_frame_pointer && step->operand == X64_RBP)
            return at_entry;
        allocate(&state, -STACK_WORD);
        break;
    case FLOW_ALLOCATE:
        allocate(&state, step->operand);
        break;
    case FLOW_LOSE_STACK_POINTER:
        lose_depth(&state);
        break;
    case FLOW_SET_FRAME_POINTER:
        // Anywhere else, rbp is only the address of a variable.
        if (state.depth == FRAME_POINTER_DEPTH && has_saved_it)
            state.anchor = BY_FRAME_POINTER;
        else if (has_frame_pointer)
            return (struct frame_state){.anchor = LOST};
        break;
    case FLOW_CLEAR_FRAME_POINTER:
        // So the ABI marks the first frame of a thread.
        return has_saved_it ? state : (struct frame_state){.anchor = OUTERMOST};
    case FLOW_LEAVE:
        return has_frame_pointer ? at_entry : (struct frame_state){.anchor = LOST};
    default:
        break;
    }
    return state;
}

static void judge(struct inference *inference, bool agrees)
{
    inference->is_confirmed |= agrees;
    inference->is_refuted |= !agrees;
}

static struct error *arrive(struct inference *inference, uint32_t index, struct frame_state state,
                            bool is_jump)
{
    struct frame_state *known = &inference->states[index];
    if (inference->steps.items[index].is_entry) {
        // Without a jump, this follows a call that never returns.
        if (is_jump && is_tracked(&state))
            judge(inference, has_no_frame(&state));
        return NULL;
    }
    if (known->anchor == UNSEEN) {
        *known = state;
        return vector_push(&inference->reached, index);
    }
    if (!is_tracked(known) || !is_tracked(&state))
        return NULL;
    bool agrees =
        known->anchor == state.anchor && (state.anchor == BY_FRAME_POINTER || known->depth == state.depth);
    inference->is_refuted |= !agrees;
    inference->is_confirmed |= agrees && known->is_settled;
    return NULL;
}

// Spreads a state from one step to all that it leads to.
static struct error *try_from(struct inference *inference, uint32_t start, struct frame_state state)
{
    inference->is_confirmed = inference->is_refuted = inference->has_odd_call = false;
    inference->reached.count = 0;
    inference->states[start] = state;
    TRY(vector_push(&inference->reached, start));
    for (size_t i = 0; i < inference->reached.count; i++) {
        if (!inference->work_left--)
            return error_new(ERROR_BAD_DATA, "its code is too tangled");
        uint32_t index = inference->reached.items[i];
        const struct flow_step *step = &inference->steps.items[index];
        state = after(inference->states[index], step);
        bool had_depth = inference->states[index].anchor == BY_STACK_POINTER;
        inference->is_refuted |= had_depth && state.anchor == LOST && step->effect != FLOW_LOSE_STACK_POINTER;
        inference->has_odd_call |= had_depth && step->effect == FLOW_CALL && state.depth % CALL_ALIGNMENT;
        if (step->effect == FLOW_RETURN && is_tracked(&state))
            judge(inference, has_no_frame(&state));
        inference->is_confirmed |= step->effect == FLOW_TAIL_CALL && has_no_frame(&state) && index != start;
        if (step->effect == FLOW_JUMP || step->effect == FLOW_BRANCH)
            TRY(arrive(inference, (uint32_t)step->operand, state, true));
        if (flow_goes_on(&inference->steps, step))
            TRY(arrive(inference, index + 1, state, false));
    }
    return NULL;
}

static void settle(struct inference *inference)
{
    vector_foreach (index, &inference->reached)
        inference->states[*index].is_settled = true;
}

static void withdraw(struct inference *inference, enum anchor anchor)
{
    vector_foreach (index, &inference->reached)
        inference->states[*index] = (struct frame_state){.anchor = anchor};
}

static struct error *try_as_function(struct inference *inference, uint32_t start)
{
    struct frame_state state = at_entry;
    state.begins_function = true;
    return try_from(inference, start, state);
}

typedef struct {
    uint32_t items[MAX_SWITCHES];
    size_t count;
} switch_list;

// Code that nothing is seen to lead to is a case of a switch, or a function that only others call.
static struct error *explain_unreached(struct inference *inference, uint32_t start,
                                       const switch_list *switches)
{
    for (size_t i = 0; i < switches->count; i++) {
        uint32_t index = switches->items[i];
        struct frame_state state = after(inference->states[index], &inference->steps.items[index]);
        if (!is_tracked(&state))
            continue;
        TRY(try_from(inference, start, state));
        if (inference->is_confirmed && !inference->is_refuted) {
            settle(inference);
            return NULL;
        }
        withdraw(inference, UNSEEN);
    }
    TRY(try_as_function(inference, start));
    bool is_only_explanation = !switches->count && !inference->steps.items[start].is_jumped_to;
    if (!inference->is_refuted && !inference->has_odd_call &&
        (inference->is_confirmed || is_only_explanation))
        settle(inference);
    else
        withdraw(inference, UNSEEN);
    return NULL;
}

// From one known entry up to the next, which it gives.
static struct error *explain_stretch(struct inference *inference, uint32_t start, uint32_t *end)
{
    const flow_step_list *steps = &inference->steps;
    switch_list switches = {0};
    for (*end = start; *end < steps->count && (*end == start || !steps->items[*end].is_entry); ++*end) {
        if (steps->items[*end].effect == FLOW_SWITCH && switches.count < MAX_SWITCHES)
            switches.items[switches.count++] = *end;
    }
    bool is_fallen_into = false;
    for (uint32_t i = start; i < *end; i++) {
        const struct flow_step *step = &steps->items[i];
        if (step->effect == FLOW_PADDING)
            continue;
        if (inference->states[i].anchor == UNSEEN && !is_fallen_into)
            TRY(explain_unreached(inference, i, &switches));
        is_fallen_into = flow_goes_on(steps, step);
    }
    return NULL;
}

static struct error *infer_states(struct inference *inference)
{
    for (uint32_t i = 0; i < inference->steps.count; i++) {
        if (!inference->steps.items[i].is_entry)
            continue;
        TRY(try_as_function(inference, i));
        // The address that was taken may be a label's.
        if (inference->is_refuted || (inference->has_odd_call && !inference->steps.items[i].is_called))
            withdraw(inference, LOST);
        settle(inference);
    }
    // One round can reach the switch whose cases the next explains.
    for (int round = 0; round < ROUNDS; round++) {
        for (uint32_t start = 0, end; start < inference->steps.count; start = end)
            TRY(explain_stretch(inference, start, &end));
    }
    return NULL;
}

unsigned x64_signal_context_offset(unsigned which)
{
    static const uint8_t places[X64_REGISTER_COUNT] = {13, 14, 12, 11, 15, 10, 9, 8, 0,
                                                       1,  2,  3,  4,  5,  6,  7, 16};
    enum { WORDS_BEFORE_REGISTERS = 5 };
    return (WORDS_BEFORE_REGISTERS + places[which]) * STACK_WORD;
}

// Handlers return to the second of these: nop; mov rax, SYS_rt_sigreturn; syscall
static void mark_signal_return(struct inference *inference, struct span code)
{
    static const uint8_t shape[] = {0x90, 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    const uint8_t *found = code.size ? memmem(code.data, code.size, shape, sizeof shape) : NULL;
    for (size_t i = 0; found && i < inference->steps.count; i++) {
        if (inference->steps.items[i].offset - (size_t)(found - code.data) < sizeof shape)
            inference->states[i] = (struct frame_state){.anchor = SIGNAL_RETURN};
    }
}

static struct inferred_row row_of(const struct frame_state *state, uint64_t offset)
{
    struct inferred_row row = {offset, INFERRED_NOTHING, state->begins_function, frameless_rule};
    if (!is_tracked(state)) {
        if (state->anchor == OUTERMOST || state->anchor == SIGNAL_RETURN)
            row.kind = state->anchor == OUTERMOST ? INFERRED_OUTERMOST : INFERRED_SIGNAL_RETURN;
        return row;
    }
    row.kind = INFERRED_RULE;
    row.rule.base = state->anchor == BY_FRAME_POINTER ? X64_RBP : X64_RSP;
    row.rule.cfa_offset = state->anchor == BY_FRAME_POINTER ? FRAME_POINTER_DEPTH : (uint32_t)state->depth;
    for (size_t i = 0; i < COUNT_OF(kept_registers); i++) {
        row.rule.saved |= (state->slots[i] != 0) << kept_registers[i];
        row.rule.slots[kept_registers[i]] = state->slots[i] * STACK_WORD;
    }
    return row;
}

static bool is_same_state(const struct frame_state *one, const struct frame_state *other)
{
    return one->anchor == other->anchor && one->depth == other->depth &&
           memcmp(one->slots, other->slots, sizeof one->slots) == 0;
}

struct error *x64_infer_rows(struct span code, inferred_row_list *rows)
{
    CLEANUP(inference_deinit) struct inference inference = {0};
    TRY(x64_flow_read(code, &inference.steps));
    inference.work_left = inference.steps.count * MAX_WORK_PER_STEP;
    inference.states = calloc(inference.steps.count + 1, sizeof *inference.states);
    if (!inference.states)
        return error_no_memory();
    TRY(infer_states(&inference));
    mark_signal_return(&inference, code);
    const struct frame_state *last = NULL;
    for (size_t i = 0; i < inference.steps.count; i++) {
        const struct frame_state *state = &inference.states[i];
        const struct flow_step *step = &inference.steps.items[i];
        bool is_filler = state->anchor == UNSEEN && step->effect == FLOW_PADDING;
        if (last && (is_filler || (is_same_state(last, state) && !state->begins_function)))
            continue;
        TRY(vector_push(rows, row_of(state, step->offset)));
        last = state;
    }
    return vector_push(rows, (struct inferred_row){code.size, INFERRED_NOTHING});
}
