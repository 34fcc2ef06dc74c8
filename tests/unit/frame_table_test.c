// Call frame information, read back with libdw. Registers go by their numbers in the x86-64 psABI.
#include "support/read_back.h"
#include "support/test.h"
#include "symbols/frame_table.h"

#include <dwarf.h>

enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, R15 = 15, RETURN = 16 };

#define CODE UINT64_C(0x7f1122330000)
#define SP UINT64_C(0x7ffc00001000)
#define FP UINT64_C(0x7ffc00002000)

// libdw decodes an expression, but leaves running it to its caller.
static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t sp, uint64_t cfa)
{
    uint64_t stack[8] = {0};
    size_t top = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        require(top + 1 < COUNT_OF(stack), "the expression is too deep");
        if (op->atom == DW_OP_call_frame_cfa) {
            stack[++top] = cfa;
        } else if (op->atom == DW_OP_bregx) {
            require(op->number == RSP || op->number == RBP, "the base is register %" PRIu64, op->number);
            stack[++top] = (op->number == RSP ? sp : FP) + op->number2;
        } else if (op->atom == DW_OP_breg0 + RSP || op->atom == DW_OP_breg0 + RBP) {
            stack[++top] = (op->atom == DW_OP_breg0 + RSP ? sp : FP) + op->number;
        } else if (op->atom == DW_OP_const8u || op->atom == DW_OP_lit8) {
            stack[++top] = op->atom == DW_OP_lit8 ? 8 : op->number;
        } else if (op->atom == DW_OP_dup) {
            stack[top + 1] = stack[top];
            top++;
        } else if (op->atom == DW_OP_plus_uconst) {
            stack[top] += op->number;
        } else {
            require(top >= 2, "operation 0x%x lacks operands", op->atom);
            uint64_t right = stack[top--];
            if (op->atom == DW_OP_eq)
                stack[top] = stack[top] == right;
            else if (op->atom == DW_OP_mul)
                stack[top] *= right;
            else if (op->atom == DW_OP_minus)
                stack[top] -= right;
            else if (op->atom == DW_OP_plus)
                stack[top] += right;
            else
                ck_abort_msg("unknown operation 0x%x", op->atom);
        }
    }
    return stack[top];
}

struct unwound {
    uint64_t cfa;               // zero if no entry covers the address
    uint64_t slots[RETURN + 1]; // zero for a register that is not in memory
    bool is_signal;
};

static struct unwound unwind(const struct read_back *reader, uint64_t address, uint64_t sp)
{
    struct unwound result = {0};
    Dwarf_CFI *table = dwarf_getcfi(reader->dwarf);
    require(table, "%s", dwarf_errmsg(-1));
    CLEANUP(free_pointer) Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(table, address, &frame) != 0)
        return result;
    require(dwarf_frame_info(frame, NULL, NULL, &result.is_signal) == RETURN, "wrong return register");
    Dwarf_Op *ops;
    size_t count;
    require(dwarf_frame_cfa(frame, &ops, &count) == 0, "%s", dwarf_errmsg(-1));
    result.cfa = evaluate(ops, count, sp, 0);
    for (int which = 0; which <= RETURN; which++) {
        Dwarf_Op room[3];
        require(dwarf_frame_register(frame, which, room, &ops, &count) == 0, "%s", dwarf_errmsg(-1));
        if (count && which != RSP)
            result.slots[which] = evaluate(ops, count, sp, result.cfa);
    }
    return result;
}

static void assert_unwinds(const struct read_back *reader, uint64_t address, uint64_t sp,
                           struct unwound expected)
{
    struct unwound actual = unwind(reader, address, sp);
    require(actual.cfa == expected.cfa && actual.is_signal == expected.is_signal,
            "at 0x%" PRIx64 " the CFA is 0x%" PRIx64 ", signal %d", address, actual.cfa, actual.is_signal);
    for (int which = 0; which <= RETURN; which++)
        require(actual.slots[which] == expected.slots[which], "at 0x%" PRIx64 " register %d is at 0x%" PRIx64,
                address, which, actual.slots[which]);
}

// The distances are the longest short advance, the shortest long one, and one beyond 16 bits.
static struct unwind_row function_rows[] = {
    {0, {X64_RSP, 0, 8, {0}, 8}},
    {1, {X64_RSP, 1 << X64_RBP, 16, {[X64_RBP] = 16}, 8}},
    {64,
     {X64_RSP,
      1 << X64_RBP | 1 << X64_RBX | 1 << X64_R15,
      4096,
      {[X64_RBP] = 16, [X64_R15] = 24, [X64_RBX] = 200},
      8}},
    {128, {X64_RBP, 1 << X64_RBP | 1 << X64_R12, 32, {[X64_RBP] = 16, [X64_R12] = 32}, 8}},
    {0x20000, {X64_RSP, 0, 8, {0}, 8}},
    {0x20001, {X64_RSP, 0, 800, {0}, 8}}, // just past the end
};

static const unwind_row_list function = {function_rows, COUNT_OF(function_rows)};

enum { FUNCTION_SIZE = 0x20001 };

TEST(each_row_holds_from_its_offset_to_the_next)
{
    static const struct unwound expected[] = {
        {SP + 8, {[RETURN] = SP}},
        {SP + 16, {[RBP] = SP, [RETURN] = SP + 8}},
        {SP + 4096, {[RBX] = SP + 3896, [RBP] = SP + 4080, [R15] = SP + 4072, [RETURN] = SP + 4088}},
        {FP + 32, {[RBP] = FP + 16, [R12] = FP, [RETURN] = FP + 24}},
        {SP + 8, {[RETURN] = SP}},
    };
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    frame_table_add(&file.frames, &(struct table_style){&cpu_x64}, CODE, FUNCTION_SIZE, &function, NULL);
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_unwinds(&reader, CODE + function_rows[i].offset, SP, expected[i]);
        assert_unwinds(&reader, CODE + function_rows[i + 1].offset - 1, SP, expected[i]);
    }
    assert_unwinds(&reader, CODE - 1, SP, (struct unwound){0});
    assert_unwinds(&reader, CODE + FUNCTION_SIZE, SP, (struct unwound){0});
}

TEST(a_signal_frame_is_marked_and_its_neighbours_are_not)
{
    struct unwind_row fault = {0, {X64_RSP, 1 << X64_RBP, 144, {[X64_RBP] = 144}, 136, true}};
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    frame_table_add(&file.frames, &(struct table_style){&cpu_x64}, CODE + 16, 2,
                    &(unwind_row_list){&fault, 1}, NULL);
    frame_table_add(&file.frames, &(struct table_style){&cpu_x64}, CODE, 16, &function, NULL);
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);
    assert_unwinds(&reader, CODE + 17, SP, (struct unwound){SP + 144, {[RBP] = SP, [RETURN] = SP + 8}, true});
    assert_unwinds(&reader, CODE + 15, SP, (struct unwound){SP + 16, {[RBP] = SP, [RETURN] = SP + 8}});
}

TEST(quirks_change_only_their_own_frame_of_their_own_function)
{
    const uint64_t original = 0x55550000a0a8;
    const uint64_t spare = 0x7fff00000000;
    const uint64_t other = CODE + 16;
    struct frame_quirk quirks[] = {
        {true, {CODE + 5, SP + 8, original}},
        {false, {CODE + 9, spare, SP + 0x100}},
    };
    frame_quirk_list list = {quirks, COUNT_OF(quirks)};
    CLEANUP(symbol_file_deinit) struct symbol_file file = {0};
    frame_table_add(&file.frames, &(struct table_style){&cpu_x64}, CODE, 16, &function, &list);
    frame_table_add(&file.frames, &(struct table_style){&cpu_x64}, other, 16, &function, &list);
    CLEANUP(read_back_close) struct read_back reader = read_back_open(&file);

    assert_unwinds(&reader, CODE + 5, SP, (struct unwound){SP + 16, {[RBP] = SP, [RETURN] = original}});
    assert_unwinds(&reader, CODE + 9, spare,
                   (struct unwound){SP + 0x110, {[RBP] = SP + 0x100, [RETURN] = SP + 0x108}});
    assert_unwinds(&reader, CODE + 5, SP + 16,
                   (struct unwound){SP + 32, {[RBP] = SP + 16, [RETURN] = SP + 24}});
    assert_unwinds(&reader, other + 5, SP, (struct unwound){SP + 16, {[RBP] = SP, [RETURN] = SP + 8}});
    assert_unwinds(&reader, other + 9, spare,
                   (struct unwound){spare + 16, {[RBP] = spare, [RETURN] = spare + 8}});
}
