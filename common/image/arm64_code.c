#include "image/arm64_code.h"

#include "base/cleanup.h"

// An instruction, without the bits of the operands that may vary.
struct pattern {
    uint32_t bits;
    uint32_t operands;
};

static const struct pattern jump = {0x14000000, 0x03ffffff};
static const struct pattern call = {0x94000000, 0x03ffffff};
static const struct pattern jump_by_register = {0xd61f0000, 0x000003e0};
static const struct pattern call_by_register = {0xd63f0000, 0x000003e0};
static const struct pattern return_by_register = {0xd65f0000, 0x000003e0};
static const struct pattern authenticated_return = {0xd65f0bff, 0x00000400};
static const struct pattern allocate = {0xd10003ff, 0x007ffc00};
static const struct pattern move_wide = {0xd2800000, 0x007fffff};
static const struct pattern move_inverted = {0x92800000, 0x007fffff};
static const struct pattern move_part = {0xf2800000, 0x007fffff};
static const struct pattern page_address = {0x90000000, 0x60ffffff};
static const struct pattern add_number = {0x91000000, 0x003fffff};
static const struct pattern load_word = {0xf9400000, 0x003fffff};

enum { MAX_TARGET_INSTRUCTIONS = 8, PAGE_BITS = 12 };

static bool matches(uint32_t instruction, struct pattern pattern)
{
    return (instruction & ~pattern.operands) == pattern.bits;
}

static uint32_t field(uint32_t instruction, unsigned first, unsigned count)
{
    return instruction >> first & ((1U << count) - 1);
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
    return value - ((value >> (bits - 1) & 1) << bits);
}

uint32_t arm64_instruction(struct span code, size_t position)
{
    bool is_inside = position < code.size && code.size - position >= ARM64_INSTRUCTION;
    return is_inside ? (uint32_t)decode_uint(code.data + position, ARM64_INSTRUCTION, false) : 0;
}

bool arm64_is_call(uint32_t instruction)
{
    return matches(instruction, call) || matches(instruction, call_by_register);
}

bool arm64_is_exit(uint32_t instruction)
{
    return matches(instruction, jump) || matches(instruction, jump_by_register) ||
           matches(instruction, return_by_register) || matches(instruction, authenticated_return);
}

uint32_t arm64_allocation(uint32_t instruction)
{
    return matches(instruction, allocate) ? field(instruction, 10, 12) << (field(instruction, 22, 1) * 12)
                                          : 0;
}

bool arm64_lowers_stack(uint32_t instruction)
{
    static const struct pattern push_pair = {0x29a003e0, 0xc41ffc1f};
    static const struct pattern push_one = {0xf8100fe0, 0x040ff01f};
    return matches(instruction, allocate) || matches(instruction, push_pair) ||
           matches(instruction, push_one);
}

bool arm64_reloads_frame_record(uint32_t instruction)
{
    return matches(instruction, (struct pattern){0xa9407bbd, 0x003f8000});
}

static bool begins_with(struct span code, size_t position, const struct pattern *run, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!matches(arm64_instruction(code, position + i * ARM64_INSTRUCTION), run[i]))
            return false;
    }
    return true;
}

static bool is_within(struct span code, size_t position, const struct pattern *run, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (begins_with(code, position - i * ARM64_INSTRUCTION, run, count))
            return true;
    }
    return false;
}

enum arm64_shape arm64_shape_at(struct span code, size_t position)
{
    // adrp x16, PAGE; ldr x17, [x16, #N]; add x16, x16, #N; br x17
    static const struct pattern table_jump[] = {
        {0x90000010, 0x60ffffe0}, {0xf9400211, 0x003ffc00}, {0x91000210, 0x003ffc00}, {0xd61f0220}};
    // mov x8, #139; svc #0
    static const struct pattern signal_return[] = {{0xd2801168}, {ARM64_SYSTEM_CALL}};
    // stp fp, lr, [sp, #-N]!; mov fp, sp; stp x19, x20, [sp, #16]
    static const struct pattern hijack_stub[] = {{0xa9a07bfd, 0x001f8000}, {0x910003fd}, {0xa90153f3}};
    if (is_within(code, position, table_jump, COUNT_OF(table_jump)))
        return SHAPE_TABLE_JUMP;
    if (is_within(code, position, signal_return, COUNT_OF(signal_return)))
        return SHAPE_SIGNAL_RETURN;
    bool is_called = arm64_is_call(arm64_instruction(code, position - ARM64_INSTRUCTION));
    return !is_called && begins_with(code, position, hijack_stub, COUNT_OF(hijack_stub)) ? SHAPE_HIJACK_STUB
                                                                                         : SHAPE_OTHER;
}

// The JIT builds a target just before its use: from pieces of 16 bits or from a page, then perhaps with a
// load.
static struct arm64_target value_before(struct span code, uint64_t start, size_t position, uint32_t which,
                                        unsigned patience)
{
    position -= ARM64_INSTRUCTION;
    uint32_t instruction = arm64_instruction(code, position);
    if (!patience || field(instruction, 0, 5) != which)
        return (struct arm64_target){0};
    unsigned shift = field(instruction, 21, 2) * 16;
    uint64_t piece = (uint64_t)field(instruction, 5, 16) << shift;
    if (matches(instruction, move_wide) || matches(instruction, move_inverted))
        return (struct arm64_target){matches(instruction, move_wide) ? piece : ~piece};
    if (matches(instruction, page_address)) {
        uint64_t pages = extend_sign(field(instruction, 5, 19) << 2 | field(instruction, 29, 2), 21);
        return (struct arm64_target){(((start + position) >> PAGE_BITS) + pages) << PAGE_BITS};
    }
    bool is_part = matches(instruction, move_part);
    bool is_load = matches(instruction, load_word);
    if (!is_part && !is_load && !matches(instruction, add_number))
        return (struct arm64_target){0};
    struct arm64_target before =
        value_before(code, start, position, is_part ? which : field(instruction, 5, 5), patience - 1);
    if (!before.address || before.is_cell)
        return (struct arm64_target){0};
    if (is_part)
        return (struct arm64_target){(before.address & ~((uint64_t)UINT16_MAX << shift)) | piece};
    return (struct arm64_target){
        before.address + (uint64_t)field(instruction, 10, 12) * (is_load ? STACK_WORD : 1), is_load};
}

struct arm64_target arm64_branch_target(struct span code, uint64_t start, size_t position)
{
    uint32_t instruction = arm64_instruction(code, position);
    if (matches(instruction, jump) || matches(instruction, call))
        return (struct arm64_target){start + position +
                                     extend_sign(field(instruction, 0, 26), 26) * ARM64_INSTRUCTION};
    if (matches(instruction, jump_by_register) || matches(instruction, call_by_register))
        return value_before(code, start, position, field(instruction, 5, 5), MAX_TARGET_INSTRUCTIONS);
    return (struct arm64_target){0};
}

// To leave the signal stack, the handler of SIGSEGV fakes a call from the fault. That function's own table
// does not say that its caller was interrupted.
struct error *arm64_rows_of_trampolines(struct span code, unwind_row_list *rows)
{
    // The offset of its return address; sub sp, sp, #N; stp fp, lr, [sp]; mov fp, sp; bl WORKER; ldp fp, lr,
    // [sp]
    const struct pattern wrapper[] = {{0x10}, allocate, {0xa9007bfd}, {0x910003fd}, call, {0xa9407bfd}};
    for (size_t position = 0; position < code.size; position += ARM64_INSTRUCTION) {
        if (code.data[position] != wrapper->bits || !begins_with(code, position, wrapper, COUNT_OF(wrapper)))
            continue;
        uint32_t size = arm64_allocation(arm64_instruction(code, position + ARM64_INSTRUCTION));
        struct frame_rule rule = {ARM64_SP, 1U << ARM64_FP, size, {[ARM64_FP] = size}, size - STACK_WORD,
                                  true};
        TRY(unwind_rows_add(rows, position + ARM64_INSTRUCTION + wrapper->bits, &rule));
    }
    return NULL;
}
