#include "image/arm64_unwind.h"

#include "base/cleanup.h"
#include "image/arm64_code.h"

enum { WORD_SIZE = 4, ALIGNMENT = 16, MAX_STEPS = 128, MAX_FRAME = 1 << 30 };
enum { MAX_EXIT_INSTRUCTIONS = 8, MAX_TAKEOVER_SIZE = 128 };

// The first byte of each kind of code. The bits below it, and any further bytes, are its operands.
enum {
    ALLOCATE_SMALL = 0x00,
    PUSH_FIRST_PAIR = 0x20,
    SAVE_FRAME_RECORD = 0x40,
    PUSH_FRAME_RECORD = 0x80,
    ALLOCATE_MEDIUM = 0xc0,
    SAVE_PAIR = 0xc8,
    PUSH_PAIR = 0xcc,
    SAVE_ONE = 0xd0,
    PUSH_ONE = 0xd4,
    SAVE_WITH_LINK = 0xd6,
    SAVE_REAL_PAIR = 0xd8,
    PUSH_REAL_PAIR = 0xda,
    SAVE_REAL = 0xdc,
    PUSH_REAL = 0xde,
    ALLOCATE_VECTORS = 0xdf,
    ALLOCATE_LARGE = 0xe0,
    SET_FRAME_POINTER = 0xe1,
    ADD_FRAME_POINTER = 0xe2,
    NO_OPERATION = 0xe3,
    END = 0xe4,
    SAVE_NEXT_PAIR = 0xe6,
    SIGN_RETURN = 0xfc,
};

// What one instruction of a prologue does, or one of an epilogue undoes.
struct step {
    enum { STEP_PLAIN, STEP_SAVE, STEP_SAVE_NEXT, STEP_FRAME_POINTER, STEP_SIGN } kind;
    uint32_t allocated; // before the rest
    uint32_t offset;    // from the stack pointer
    uint8_t first;      // NO_REGISTER for a vector register, or none
    uint8_t second;
};

// From the body outwards: a prologue backwards, or an epilogue.
struct steps {
    uint32_t count;
    uint32_t own; // how many have instructions in this part of the function
    struct step all[MAX_STEPS];
};

NEVER_NULL static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "a method's unwind info is damaged");
}

struct xdata_header xdata_header_parse(uint32_t first, uint32_t second)
{
    bool is_extended = !(first >> 22);
    uint32_t epilogs = is_extended ? second & UINT16_MAX : first >> 22 & 0x1f;
    uint32_t code_words = is_extended ? second >> 16 & UINT8_MAX : first >> 27;
    struct xdata_header header = {
        .function_size = (first & 0x3ffff) * ARM64_INSTRUCTION,
        .version = first >> 18 & 3,
        .has_last_epilog = first >> 21 & 1,
        .last_epilog_index = epilogs,
        .scopes_offset = is_extended ? 2 * WORD_SIZE : WORD_SIZE,
    };
    header.scope_count = header.has_last_epilog ? 0 : epilogs;
    header.codes_offset = header.scopes_offset + header.scope_count * WORD_SIZE;
    header.size = header.codes_offset + code_words * WORD_SIZE;
    return header;
}

static struct step save(uint32_t first, uint32_t second, uint32_t words)
{
    return (struct step){STEP_SAVE, 0, words * STACK_WORD, (uint8_t)first, (uint8_t)second};
}

static struct step push(uint32_t first, uint32_t second, uint32_t words)
{
    return (struct step){STEP_SAVE, words * STACK_WORD, 0, (uint8_t)first, (uint8_t)second};
}

static struct step read_long_save(struct cursor *in, uint32_t code)
{
    uint32_t operands = code << 8 | cursor_u8(in);
    uint32_t which = ARM64_X19 + (operands >> 6 & 0xf);
    uint32_t words = operands & 0x3f;
    struct step step;
    if (code < PUSH_PAIR)
        step = save(which, which + 1, words);
    else if (code < SAVE_ONE)
        step = push(which, which + 1, words + 1);
    else if (code < PUSH_ONE)
        step = save(which, NO_REGISTER, words);
    else if (code < SAVE_WITH_LINK)
        step = push(ARM64_X19 + (operands >> 5 & 0xf), NO_REGISTER, (words & 0x1f) + 1);
    else if (code < SAVE_REAL_PAIR)
        step = save(ARM64_X19 + 2 * (operands >> 6 & 7), ARM64_LR, words);
    else if (code == PUSH_REAL)
        return push(NO_REGISTER, NO_REGISTER, (words & 0x1f) + 1);
    else if (code >= PUSH_REAL_PAIR && code < SAVE_REAL)
        return push(NO_REGISTER, NO_REGISTER, words + 1);
    else
        return save(NO_REGISTER, NO_REGISTER, words);
    in->overrun |= step.first > ARM64_LR || step.second == ARM64_SP;
    return step;
}

static struct step read_step(struct cursor *in, uint32_t code)
{
    if (code < PUSH_FIRST_PAIR)
        return (struct step){.allocated = (code - ALLOCATE_SMALL) * ALIGNMENT};
    if (code < SAVE_FRAME_RECORD)
        return push(ARM64_X19, ARM64_X19 + 1, code - PUSH_FIRST_PAIR);
    if (code < PUSH_FRAME_RECORD)
        return save(ARM64_FP, ARM64_LR, code - SAVE_FRAME_RECORD);
    if (code < ALLOCATE_MEDIUM)
        return push(ARM64_FP, ARM64_LR, code - PUSH_FRAME_RECORD + 1);
    if (code < SAVE_PAIR)
        return (struct step){.allocated = ((code - ALLOCATE_MEDIUM) << 8 | cursor_u8(in)) * ALIGNMENT};
    if (code < ALLOCATE_VECTORS)
        return read_long_save(in, code);
    struct step step = {STEP_PLAIN};
    switch (code) {
    case ALLOCATE_LARGE:
        for (int i = 0; i < 3; i++)
            step.allocated = step.allocated << 8 | cursor_u8(in);
        step.allocated *= ALIGNMENT;
        return step;
    case SET_FRAME_POINTER:
        return (struct step){STEP_FRAME_POINTER};
    case ADD_FRAME_POINTER:
        return (struct step){STEP_FRAME_POINTER, .offset = cursor_u8(in) * (uint32_t)STACK_WORD};
    case SAVE_NEXT_PAIR:
        return (struct step){STEP_SAVE_NEXT};
    case SIGN_RETURN:
        return (struct step){STEP_SIGN};
    default:
        in->overrun |= code != NO_OPERATION;
        return step;
    }
}

// The pair after x27 and x28 is the first of the vector registers.
static bool resolve_pairs(struct steps *steps)
{
    for (uint32_t i = steps->count; i--;) {
        if (steps->all[i].kind != STEP_SAVE_NEXT)
            continue;
        uint32_t earlier = i + 1;
        while (earlier < steps->count && steps->all[earlier].kind == STEP_PLAIN &&
               !steps->all[earlier].allocated)
            earlier++;
        if (earlier == steps->count || steps->all[earlier].kind != STEP_SAVE)
            return false;
        const struct step *pair = &steps->all[earlier];
        bool is_general = pair->first + 3 <= ARM64_X28;
        steps->all[i] = save(is_general ? pair->first + 2U : NO_REGISTER,
                             is_general ? pair->first + 3U : NO_REGISTER, pair->offset / STACK_WORD + 2);
    }
    return true;
}

static bool lies_in_frame(const struct steps *steps)
{
    uint64_t depth = 0;
    for (const struct step *step = steps->all + steps->count; step-- > steps->all;) {
        depth += step->allocated;
        uint32_t words = step->kind != STEP_SAVE ? 0 : step->second == NO_REGISTER ? 1 : 2;
        if (depth > MAX_FRAME || step->offset + words * STACK_WORD > depth)
            return false;
    }
    return true;
}

static struct error *read_steps(struct span info, const struct xdata_header *header, uint32_t index,
                                struct steps *steps)
{
    struct cursor in = {.bytes = {info.data, header->size}};
    cursor_seek(&in, (uint64_t)header->codes_offset + index);
    steps->count = 0;
    steps->own = MAX_STEPS;
    for (uint32_t code; (code = cursor_u8(&in)) != END;) {
        if (code == ALLOCATE_VECTORS)
            return error_new(ERROR_UNSUPPORTED,
                             "a frame's size depends on the length of the CPU's SVE vectors");
        if (in.overrun || steps->count == MAX_STEPS)
            return damaged();
        if (code == XDATA_END_OF_PART)
            steps->own = MIN(steps->own, steps->count);
        else
            steps->all[steps->count++] = read_step(&in, code);
    }
    steps->own = MIN(steps->own, steps->count);
    return resolve_pairs(steps) && lies_in_frame(steps) ? NULL : damaged();
}

static void note_slot(struct frame_rule *rule, unsigned which, uint32_t slot)
{
    if (which == ARM64_LR) {
        rule->return_slot = slot;
    } else if (which != NO_REGISTER) {
        rule->saved |= 1U << which;
        rule->slots[which] = slot;
    }
}

// With all steps in force but the innermost `left_out`.
static struct frame_rule rule_without(const struct steps *steps, uint32_t left_out)
{
    struct frame_rule rule = {.base = ARM64_SP};
    uint32_t depth = 0;
    for (uint32_t i = steps->count; i-- > left_out;) {
        const struct step *step = &steps->all[i];
        depth += step->allocated;
        rule.is_signed |= step->kind == STEP_SIGN;
        if (step->kind == STEP_SAVE) {
            note_slot(&rule, step->first, depth - step->offset);
            note_slot(&rule, step->second, depth - step->offset - STACK_WORD);
        }
        if (step->kind == STEP_FRAME_POINTER) {
            rule.base = ARM64_FP;
            rule.cfa_offset = depth - step->offset;
        } else if (rule.base == ARM64_SP) {
            rule.cfa_offset = depth;
        }
    }
    return rule;
}

static struct error *read_prolog(struct span info, struct xdata_header *header, struct steps *prolog)
{
    struct cursor in = {.bytes = info};
    uint32_t first = cursor_u32(&in);
    *header = xdata_header_parse(first, cursor_u32(&in));
    if (in.overrun || header->version || header->size > info.size)
        return damaged();
    return read_steps(info, header, 0, prolog);
}

struct error *xdata_body_rule(struct span info, struct frame_rule *rule)
{
    struct xdata_header header = {0};
    struct steps prolog = {0};
    TRY(read_prolog(info, &header, &prolog));
    *rule = rule_without(&prolog, 0);
    return NULL;
}

static uint32_t instruction_at(const struct code_window *code, uint32_t offset)
{
    return offset < code->offset ? 0 : arm64_instruction(code->bytes, offset - code->offset);
}

// A method that replaces its first tier begins inside that one's frame, which has a code but no instruction.
static bool inherits_frame(const struct steps *prolog, const struct code_window *code)
{
    uint32_t offset = 0;
    for (uint32_t i = prolog->own; !code->offset && i--; offset += ARM64_INSTRUCTION) {
        const struct step *step = &prolog->all[i];
        if (step->kind != STEP_PLAIN || !step->allocated)
            return false;
        if (arm64_allocation(instruction_at(code, offset)) != step->allocated)
            return true;
    }
    return false;
}

// Since .NET 11 such a method first takes its caller's registers out of that frame, which has no codes. Until
// it has, it is like a function that the first tier has just called. Gives where the real prologue begins.
static struct error *add_takeover(const struct steps *prolog, const struct code_window *code,
                                  unwind_row_list *rows, uint32_t *start)
{
    uint32_t taken = 0;
    uint32_t offset = 0;
    for (; !arm64_lowers_stack(instruction_at(code, offset)); offset += ARM64_INSTRUCTION) {
        if (offset == MAX_TAKEOVER_SIZE)
            return NULL;
        if (arm64_reloads_frame_record(instruction_at(code, offset)))
            taken = offset + ARM64_INSTRUCTION;
    }
    if (!taken)
        return NULL;
    for (uint32_t i = prolog->own - 1; i-- && !prolog->all[i].allocated && offset > taken;)
        offset -= ARM64_INSTRUCTION;
    *start = offset;
    struct frame_rule rule = {.base = ARM64_SP};
    TRY(unwind_rows_add(rows, 0, &rule));
    rule = rule_without(prolog, prolog->own - 1);
    rule.is_signed = rule_without(prolog, 0).is_signed;
    return unwind_rows_add(rows, taken, &rule);
}

static struct error *add_prolog(const struct steps *prolog, const struct code_window *code,
                                unwind_row_list *rows)
{
    uint32_t start = 0;
    uint32_t length = prolog->own - inherits_frame(prolog, code);
    if (length < prolog->own)
        TRY(add_takeover(prolog, code, rows, &start));
    for (uint32_t done = 0; done <= length; done++) {
        struct frame_rule rule = rule_without(prolog, length - done);
        TRY(unwind_rows_add(rows, start + done * ARM64_INSTRUCTION, &rule));
    }
    return NULL;
}

// A tail call may load its target after the last code, so the exit itself is looked for.
static struct error *add_epilog(const struct steps *epilog, uint32_t start, const struct frame_rule *body,
                                const struct code_window *code, unwind_row_list *rows)
{
    if (start < rows->items[rows->count - 1].offset)
        return damaged();
    for (uint32_t done = 1; done <= epilog->own; done++) {
        struct frame_rule rule = rule_without(epilog, done);
        TRY(unwind_rows_add(rows, start + done * ARM64_INSTRUCTION, &rule));
    }
    uint32_t exit = start + epilog->own * ARM64_INSTRUCTION;
    for (uint32_t i = 0; i < MAX_EXIT_INSTRUCTIONS; i++) {
        if (arm64_is_exit(instruction_at(code, exit + i * ARM64_INSTRUCTION)))
            return unwind_rows_add(rows, exit + (i + 1) * ARM64_INSTRUCTION, body);
    }
    return unwind_rows_add(rows, exit + ARM64_INSTRUCTION, body);
}

struct error *xdata_rows(struct span info, const struct code_window *code, unwind_row_list *rows)
{
    struct xdata_header header = {0};
    struct steps steps = {0};
    TRY(read_prolog(info, &header, &steps));
    TRY(add_prolog(&steps, code, rows));
    struct frame_rule body = rule_without(&steps, 0);
    if (header.has_last_epilog) {
        TRY(read_steps(info, &header, header.last_epilog_index, &steps));
        uint32_t size = (steps.own + 1) * ARM64_INSTRUCTION;
        return size > header.function_size
                   ? damaged()
                   : add_epilog(&steps, header.function_size - size, &body, code, rows);
    }
    struct cursor scopes = {.bytes = info, .position = header.scopes_offset};
    for (uint32_t i = 0; i < header.scope_count; i++) {
        uint32_t scope = cursor_u32(&scopes);
        uint32_t start = (scope & 0x3ffff) * ARM64_INSTRUCTION;
        if (start >= header.function_size)
            return damaged();
        if (start < code->offset || start - code->offset >= code->bytes.size)
            continue;
        TRY(read_steps(info, &header, scope >> 22, &steps));
        TRY(add_epilog(&steps, start, &body, code, rows));
    }
    return NULL;
}
