#include "image/x64_unwind.h"

#include "base/cleanup.h"

enum { VERSION_MASK = 0x7, CODE_SIZE = 2, FRAME_ALIGNMENT = 16, MAX_FRAME = 1 << 30 };

enum operation {
    OP_PUSH,
    OP_ALLOCATE_LARGE,
    OP_ALLOCATE_SMALL,
    OP_SET_FRAME_POINTER,
    OP_SAVE,
    OP_SAVE_FAR,
    OP_SAVE_VECTOR = 8,
    OP_SAVE_VECTOR_FAR,
    OP_SET_FRAME_POINTER_FAR = 11, // the runtime's own addition
};

enum { REX_B = 0x41, REX_W = 0x48, POP = 0x58, RETURN = 0xc3, CALL = 0xe8, JUMP = 0xe9, INDIRECT = 0xff };
enum { MODRM_CALL = 2, MODRM_JUMP = 4, MODRM_REGISTER_MODE = 3, JUMP_SIZE = 5 };

const struct frame_rule frameless_rule = {
    .base = X64_RSP, .cfa_offset = STACK_WORD, .return_slot = STACK_WORD};

size_t prolog_size(const uint8_t *header)
{
    return UNWIND_HEADER_SIZE + (size_t)(header[2] + header[2] % 2) * CODE_SIZE;
}

// Returns false for a code that makes no step.
static bool read_step(struct cursor *in, uint8_t frame, struct prolog_step *step)
{
    uint8_t end = cursor_u8(in);
    uint8_t code = cursor_u8(in);
    uint8_t info = code >> 4;
    uint64_t amount = 0;
    *step = (struct prolog_step){.end = end, .which = info};
    switch (code & 0xf) {
    case OP_PUSH:
        step->kind = STEP_PUSH;
        break;
    case OP_ALLOCATE_LARGE:
        step->kind = STEP_ALLOCATE;
        amount = info ? cursor_u32(in) : (uint64_t)cursor_u16(in) * STACK_WORD;
        break;
    case OP_ALLOCATE_SMALL:
        step->kind = STEP_ALLOCATE;
        amount = (uint64_t)(info + 1) * STACK_WORD;
        break;
    case OP_SET_FRAME_POINTER:
    case OP_SET_FRAME_POINTER_FAR:
        step->kind = STEP_SET_FRAME_POINTER;
        step->which = frame & 0xf;
        amount =
            (uint64_t)((code & 0xf) == OP_SET_FRAME_POINTER ? frame >> 4 : cursor_u32(in)) * FRAME_ALIGNMENT;
        break;
    case OP_SAVE:
    case OP_SAVE_FAR:
        step->kind = STEP_SAVE;
        amount = (code & 0xf) == OP_SAVE ? (uint64_t)cursor_u16(in) * STACK_WORD : cursor_u32(in);
        break;
    case OP_SAVE_VECTOR:
    case OP_SAVE_VECTOR_FAR:
        cursor_skip(in, (code & 0xf) == OP_SAVE_VECTOR ? CODE_SIZE : 2 * CODE_SIZE);
        return false;
    default:
        in->overrun = true;
    }
    in->overrun |= amount > MAX_FRAME;
    step->amount = (uint32_t)amount;
    return true;
}

static bool steps_are_sound(const struct prolog *prolog)
{
    uint64_t depth = STACK_WORD;
    for (const struct prolog_step *step = prolog->steps; step < prolog->steps + prolog->step_count; step++) {
        if (step > prolog->steps && step->end < step[-1].end)
            return false;
        if (step->kind == STEP_PUSH || step->kind == STEP_ALLOCATE)
            depth += step->kind == STEP_PUSH ? STACK_WORD : step->amount;
        else if (step->amount >= depth)
            return false;
    }
    return depth <= MAX_FRAME;
}

struct error *prolog_parse(struct span info, struct prolog *prolog)
{
    struct cursor in = {.bytes = info};
    uint8_t flags = cursor_u8(&in);
    cursor_u8(&in); // the prologue's length
    size_t end = UNWIND_HEADER_SIZE + (size_t)cursor_u8(&in) * CODE_SIZE;
    uint8_t frame = cursor_u8(&in);
    struct prolog_step reversed[MAX_PROLOG_STEPS];
    uint32_t count = 0;
    while (in.position < end && !in.overrun && count < MAX_PROLOG_STEPS)
        count += read_step(&in, frame, &reversed[count]);
    prolog->is_chained = flags & UNWIND_FLAG_CHAINED;
    prolog->step_count = count;
    for (uint32_t i = 0; i < count; i++)
        prolog->steps[i] = reversed[count - 1 - i];
    if (in.overrun || in.position != end || (flags & VERSION_MASK) != 1 || !steps_are_sound(prolog))
        return error_new(ERROR_BAD_DATA, "a method's unwind info is damaged");
    prolog->size = (uint32_t)prolog_size(info.data);
    return NULL;
}

void prolog_mark_done(struct prolog *prolog)
{
    for (uint32_t i = 0; i < prolog->step_count; i++)
        prolog->steps[i].end = 0;
}

struct frame_rule prolog_rule_at(const struct prolog *prolog, uint32_t offset)
{
    struct frame_rule rule = frameless_rule;
    uint32_t depth = STACK_WORD;
    for (uint32_t i = 0; i < prolog->step_count && prolog->steps[i].end <= offset; i++) {
        const struct prolog_step *step = &prolog->steps[i];
        depth += step->kind == STEP_PUSH ? STACK_WORD : step->kind == STEP_ALLOCATE ? step->amount : 0;
        if (step->kind == STEP_PUSH || step->kind == STEP_SAVE) {
            rule.saved |= 1U << step->which;
            rule.slots[step->which] = depth - step->amount;
        }
        if (step->kind == STEP_SET_FRAME_POINTER) {
            rule.base = step->which;
            rule.cfa_offset = depth - step->amount;
        } else if (rule.base == X64_RSP) {
            rule.cfa_offset = depth;
        }
    }
    return rule;
}

// Every epilogue of a function is the same: free the locals, pop the saved registers, and leave.
struct epilog {
    uint8_t bytes[sizeof(uint32_t) + 3 + 2 * (size_t)X64_RIP];
    size_t size;
    size_t release_size; // of the instruction that frees the locals, if any
    uint8_t pops[X64_RIP];
    size_t pop_count;
};

static void add_byte(struct epilog *epilog, uint32_t byte)
{
    epilog->bytes[epilog->size++] = (uint8_t)byte;
}

// add rsp, N, or with a frame pointer lea rsp, [rbp+N].
static void add_release(struct epilog *epilog, const struct frame_rule *body)
{
    int64_t amount = (int64_t)body->cfa_offset - (int64_t)(epilog->pop_count + 1) * STACK_WORD;
    bool is_short = amount >= INT8_MIN && amount <= INT8_MAX;
    if (body->base == X64_RSP && !amount)
        return;
    add_byte(epilog, REX_W);
    add_byte(epilog, body->base != X64_RSP ? 0x8d : is_short ? 0x83 : 0x81);
    add_byte(epilog, body->base == X64_RSP ? 0xc4 : is_short ? 0x65 : 0xa5);
    for (size_t i = 0; i < (is_short ? 1 : sizeof(uint32_t)); i++)
        add_byte(epilog, (uint32_t)amount >> 8 * i);
    epilog->release_size = epilog->size;
}

static struct epilog expected_epilog(const struct frame_rule *body)
{
    // By slot, not by step: a method that replaced its first tier saves some registers with a mov.
    struct epilog epilog = {.pop_count = (size_t)__builtin_popcount(body->saved)};
    for (unsigned which = 0; which < X64_RIP; which++) {
        size_t above = body->slots[which] / STACK_WORD - 2;
        if ((body->saved >> which & 1) && above < epilog.pop_count)
            epilog.pops[epilog.pop_count - 1 - above] = (uint8_t)which;
    }
    add_release(&epilog, body);
    for (size_t i = 0; i < epilog.pop_count; i++) {
        if (epilog.pops[i] >= X64_R8)
            add_byte(&epilog, REX_B);
        add_byte(&epilog, POP + epilog.pops[i] % X64_R8);
    }
    return epilog;
}

// Whether a return or a tail call is at `position`. After a lone pop, which is one byte that any
// operand can end with, a jump must plainly leave the function.
static bool is_exit(const struct code_window *code, size_t position, bool is_doubtful)
{
    const uint8_t *bytes = code->bytes.data;
    // The two bytes may end a call's displacement, unless the function ends there too.
    bool may_end_call = (position >= 4 && bytes[position - 4] == CALL) ||
                        (position >= 5 && bytes[position - 5] == INDIRECT && bytes[position - 4] == 0x15);
    if (is_doubtful && may_end_call && code->offset + position + 1 < code->function_size)
        return false;
    struct cursor in = {.bytes = code->bytes, .position = position};
    uint8_t opcode = cursor_u8(&in);
    if (opcode == JUMP) {
        uint32_t target = code->offset + (uint32_t)position + JUMP_SIZE + cursor_u32(&in);
        return !in.overrun && (!is_doubtful || target >= code->function_size);
    }
    bool has_prefix = (opcode & 0xf0) == 0x40;
    if ((has_prefix ? cursor_u8(&in) : opcode) != INDIRECT)
        return opcode == RETURN;
    // A switch jumps through a register too, but has no prefix for it.
    uint8_t modrm = cursor_u8(&in);
    return (modrm >> 3 & 7) == MODRM_JUMP &&
           (!is_doubtful || (opcode & 0xf8) == REX_W || modrm >> 6 != MODRM_REGISTER_MODE);
}

static struct error *add_epilog(const struct epilog *epilog, const struct frame_rule *body, uint64_t offset,
                                unwind_row_list *rows)
{
    struct frame_rule rule = *body;
    rule.base = X64_RSP;
    rule.cfa_offset = (uint32_t)(epilog->pop_count + 1) * STACK_WORD;
    offset += epilog->release_size;
    if (epilog->release_size)
        TRY(unwind_rows_add(rows, offset, &rule));
    for (size_t i = 0; i < epilog->pop_count; i++) {
        offset += epilog->pops[i] >= X64_R8 ? 2 : 1;
        rule.cfa_offset -= STACK_WORD;
        rule.saved &= ~(1U << epilog->pops[i]);
        TRY(unwind_rows_add(rows, offset, &rule));
    }
    // No instruction begins inside the last one, so its length does not matter.
    return unwind_rows_add(rows, offset + 1, body);
}

struct error *unwind_rows_of_function(const struct prolog *prolog, const struct code_window *code,
                                      unwind_row_list *rows)
{
    uint32_t prolog_end = 0;
    struct frame_rule rule = frameless_rule;
    TRY(unwind_rows_add(rows, 0, &rule));
    for (uint32_t i = 0; i < prolog->step_count; i++) {
        prolog_end = prolog->steps[i].end;
        rule = prolog_rule_at(prolog, prolog_end);
        TRY(unwind_rows_add(rows, prolog_end, &rule));
    }
    struct epilog epilog = expected_epilog(&rule);
    size_t position = prolog_end > code->offset ? prolog_end - code->offset : 0;
    while (epilog.size && position < code->bytes.size) {
        const uint8_t *found =
            memmem(code->bytes.data + position, code->bytes.size - position, epilog.bytes, epilog.size);
        if (!found)
            break;
        position = (size_t)(found - code->bytes.data);
        bool is_epilog = is_exit(code, position + epilog.size, epilog.size == 1);
        if (is_epilog)
            TRY(add_epilog(&epilog, &rule, code->offset + position, rows));
        position += is_epilog ? epilog.size + 1 : 1;
    }
    return NULL;
}

bool code_ends_with_call(const uint8_t code[MAX_CALL_SIZE])
{
    for (size_t size = 2; size <= MAX_CALL_SIZE; size++) {
        const uint8_t *start = code + MAX_CALL_SIZE - size;
        if ((start[0] == INDIRECT && (start[1] >> 3 & 7) == MODRM_CALL) ||
            (size == JUMP_SIZE && *start == CALL))
            return true;
    }
    return false;
}
