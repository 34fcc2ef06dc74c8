#include "image/x64_flow.h"

#include "base/cleanup.h"
#include "image/x64_instruction.h"
#include "image/x64_jumps.h"
#include "target/registers.h"

enum {
    OP_XOR = 0x31,
    OP_PUSH = 0x50,
    OP_POP = 0x58,
    OP_EXTEND_SIGN = 0x63,
    OP_PUSH_LONG = 0x68,
    OP_PUSH_BYTE = 0x6a,
    OP_ARITHMETIC_LONG = 0x81,
    OP_ARITHMETIC_BYTE = 0x83,
    OP_EXCHANGE = 0x87,
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_ADDRESS = 0x8d,
    OP_POP_MEMORY = 0x8f,
    OP_NOTHING = 0x90,
    OP_PUSH_FLAGS = 0x9c,
    OP_POP_FLAGS = 0x9d,
    OP_RETURN = 0xc3,
    OP_LEAVE = 0xc9,
    OP_TRAP = 0xcc,
    OP_CALL = 0xe8,
    OP_HALT = 0xf4,
    OP_INDIRECT = 0xff,
};
enum { ESCAPED_UNDEFINED = 0x0b, ESCAPED_NOTHING = 0x1f, LAST_ARITHMETIC = 0x33, WRITES_REG = 2 };
enum { KIND_ADD = 0, KIND_JUMP = 4, KIND_SUBTRACT = 5, KIND_PUSH = 6, KIND_COMPARE = 7 };
enum { MAX_STEPS_FROM_TABLE = 8, MAX_PASSES = 64, MAX_ALLOCATION = 1 << 24 };

static struct flow_step step_of(enum flow_effect effect, int64_t operand)
{
    return (struct flow_step){.effect = effect, .operand = (int32_t)operand};
}

static struct flow_step allocation(int64_t size)
{
    return step_of(llabs(size) < MAX_ALLOCATION ? FLOW_ALLOCATE : FLOW_LOSE_STACK_POINTER, size);
}

static struct flow_step step_on_registers(const struct x64_instruction *it)
{
    unsigned opcode = it->opcode;
    unsigned kind = it->reg & 7;
    bool is_on_stack_pointer = it->is_direct && it->base == X64_RSP;
    if (opcode == OP_XOR && it->is_direct && it->reg == X64_RBP && it->base == X64_RBP)
        return step_of(FLOW_CLEAR_FRAME_POINTER, 0);
    if (!it->is_wide)
        return step_of(FLOW_NONE, 0);
    if ((opcode == OP_ARITHMETIC_LONG || opcode == OP_ARITHMETIC_BYTE) && is_on_stack_pointer) {
        if (kind == KIND_ADD || kind == KIND_SUBTRACT)
            return allocation(kind == KIND_ADD ? -it->immediate : it->immediate);
        return step_of(kind == KIND_COMPARE ? FLOW_NONE : FLOW_LOSE_STACK_POINTER, 0);
    }
    if (opcode == OP_ADDRESS && it->reg == X64_RSP && it->base == X64_RSP && it->index == X64_NO_REGISTER)
        return allocation(-it->displacement);
    if (opcode == OP_STORE && it->is_direct && it->reg == X64_RSP && it->base == X64_RBP)
        return step_of(FLOW_SET_FRAME_POINTER, 0);
    bool is_binary = opcode <= LAST_ARITHMETIC || opcode == OP_STORE || opcode == OP_LOAD;
    bool writes_reg = opcode == OP_ADDRESS || opcode == OP_EXCHANGE || (is_binary && opcode & WRITES_REG);
    bool writes_base = opcode == OP_EXCHANGE || (is_binary && !(opcode & WRITES_REG));
    bool is_lost = (writes_reg && it->reg == X64_RSP) || (writes_base && is_on_stack_pointer);
    return step_of(is_lost ? FLOW_LOSE_STACK_POINTER : FLOW_NONE, 0);
}

static struct flow_step step_in_place(const struct x64_instruction *it, bool follows_table)
{
    if (it->map == MAP_0F && it->opcode == ESCAPED_UNDEFINED)
        return step_of(FLOW_STOP, 0);
    if (it->map != MAP_PLAIN)
        return step_of(it->map == MAP_0F && it->opcode == ESCAPED_NOTHING ? FLOW_PADDING : FLOW_NONE, 0);
    if ((it->opcode & ~7U) == OP_PUSH || (it->opcode & ~7U) == OP_POP)
        return step_of(it->opcode < OP_POP ? FLOW_PUSH : FLOW_POP, it->base);
    switch (it->opcode) {
    case OP_PUSH_LONG:
    case OP_PUSH_BYTE:
    case OP_PUSH_FLAGS:
        return step_of(FLOW_PUSH, X64_NO_REGISTER);
    case OP_POP_MEMORY:
    case OP_POP_FLAGS:
        return step_of(FLOW_POP, X64_NO_REGISTER);
    case OP_NOTHING:
        return step_of(FLOW_PADDING, 0);
    case OP_RETURN:
        return step_of(FLOW_RETURN, 0);
    case OP_LEAVE:
        return step_of(FLOW_LEAVE, 0);
    case OP_TRAP:
    case OP_HALT:
        return step_of(FLOW_STOP, 0);
    case OP_INDIRECT:
        if ((it->reg & 7) == KIND_JUMP)
            return step_of(follows_table && it->is_direct ? FLOW_SWITCH : FLOW_TAIL_CALL, 0);
        return step_of((it->reg & 7) == KIND_PUSH ? FLOW_PUSH : FLOW_NONE, X64_NO_REGISTER);
    default:
        return it->has_operands ? step_on_registers(it) : step_of(FLOW_NONE, 0);
    }
}

typedef VECTOR(int64_t) offset_list;

// Until they are linked, steps lead to offsets.
static struct error *decode_all(struct span code, flow_step_list *steps, offset_list *taken)
{
    size_t table_reach = 0;
    for (uint32_t offset = 0, size; offset < code.size; offset += size) {
        struct x64_instruction it;
        struct x64_jump jump;
        bool is_valid = x64_instruction_decode(code, offset, &it);
        size = is_valid ? it.size : 1;
        int64_t end = (int64_t)offset + size;
        bool is_plain = is_valid && it.map == MAP_PLAIN;
        struct flow_step step = step_of(FLOW_STOP, 0);
        if (is_valid && x64_jump_decode(code, offset, &jump))
            step = step_of(jump.is_conditional ? FLOW_BRANCH : FLOW_JUMP, jump.target);
        else if (is_plain && it.opcode == OP_CALL)
            step = step_of(FLOW_CALL, end + it.immediate);
        else if (is_valid)
            step = step_in_place(&it, steps->count < table_reach);
        if (is_plain && it.opcode == OP_EXTEND_SIGN && it.scale == sizeof(int32_t))
            table_reach = steps->count + MAX_STEPS_FROM_TABLE;
        if (is_plain && it.opcode == OP_ADDRESS && it.base == X64_RIP)
            TRY(vector_push(taken, end + it.displacement));
        step.offset = offset;
        TRY(vector_push(steps, step));
    }
    return NULL;
}

static struct flow_step *step_at(const flow_step_list *steps, int64_t offset)
{
    size_t low = 0;
    for (size_t high = steps->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (steps->items[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < steps->count && steps->items[low].offset == offset ? &steps->items[low] : NULL;
}

static void link_step(const flow_step_list *steps, struct flow_step *step)
{
    struct flow_step *end = step_at(steps, step->operand);
    if (!end) {
        step->effect = step->effect == FLOW_JUMP ? FLOW_TAIL_CALL : FLOW_NONE;
        return;
    }
    step->operand = (int32_t)(end - steps->items);
    end->is_called |= step->effect == FLOW_CALL;
    end->is_entry |= end->is_called;
    end->is_jumped_to |= step->effect != FLOW_CALL;
}

bool flow_goes_on(const flow_step_list *steps, const struct flow_step *step)
{
    if (step + 1 == steps->items + steps->count)
        return false;
    return step->effect == FLOW_CALL ? steps->items[step->operand].may_return : step->effect < FLOW_JUMP;
}

// A compiler puts anything after a call that never returns, so those must be known.
static struct error *find_what_returns(const flow_step_list *steps)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        bool has_changed = false;
        for (size_t i = steps->count; i--;) {
            struct flow_step *step = &steps->items[i];
            if (step->may_return)
                continue;
            bool jumps = step->effect == FLOW_BRANCH || step->effect == FLOW_JUMP;
            step->may_return = (step->effect >= FLOW_SWITCH && step->effect <= FLOW_RETURN) ||
                               (jumps && steps->items[step->operand].may_return) ||
                               (flow_goes_on(steps, step) && step[1].may_return);
            has_changed |= step->may_return;
        }
        if (!has_changed)
            return NULL;
    }
    return error_new(ERROR_BAD_DATA, "its calls nest too deeply");
}

struct error *x64_flow_read(struct span code, flow_step_list *steps)
{
    if (code.size > MAX_FLOW_CODE_SIZE)
        return error_new(ERROR_BAD_DATA, "it has more than %d MiB of code", MAX_FLOW_CODE_SIZE >> 20);
    CLEANUP(vector_deinit) offset_list taken = {0};
    TRY(decode_all(code, steps, &taken));
    vector_foreach (step, steps) {
        if (step->effect >= FLOW_CALL && step->effect <= FLOW_JUMP)
            link_step(steps, step);
    }
    vector_foreach (offset, &taken) {
        struct flow_step *step = step_at(steps, *offset);
        if (step)
            step->is_entry = true;
    }
    return find_what_returns(steps);
}
