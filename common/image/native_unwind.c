#include "image/native_unwind.h"

#include "image/musl_unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_DEPTH = 16 };

// Runs the few kinds of expression that compilers and the C library put into unwind tables.
struct machine {
    struct target *target;
    const struct cpu *cpu;
    const struct registers *registers;
    uint64_t cfa;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    bool is_value; // as opposed to the address of one
    bool is_stuck;
};

static void push(struct machine *machine, uint64_t value)
{
    machine->is_stuck |= machine->depth == MAX_DEPTH;
    if (!machine->is_stuck)
        machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->is_stuck |= !machine->depth;
    return machine->is_stuck ? 0 : machine->stack[--machine->depth];
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    unsigned which = register_from_dwarf(machine->cpu, number);
    machine->is_stuck |= !register_is_known(machine->registers, which);
    if (!machine->is_stuck)
        push(machine, machine->registers->values[which] + offset);
}

static struct error *load(struct machine *machine)
{
    uint64_t address = pop(machine);
    uint8_t word[STACK_WORD] = {0};
    if (!machine->is_stuck)
        TRY(target_read(machine->target, address, word, sizeof word));
    push(machine, decode_uint(word, sizeof word, false));
    return NULL;
}

static void combine(struct machine *machine, unsigned atom)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_shl:
        return push(machine, right < 64 ? left << right : 0);
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    default:
        machine->is_stuck = true;
    }
}

static struct error *run_operation(struct machine *machine, const Dwarf_Op *operation)
{
    unsigned atom = operation->atom;
    machine->is_value |= atom == DW_OP_stack_value || atom == DW_OP_regx;
    if (atom == DW_OP_deref)
        return load(machine);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        push_register(machine, atom - DW_OP_breg0, operation->number);
    else if (atom == DW_OP_bregx || atom == DW_OP_regx)
        push_register(machine, operation->number, atom == DW_OP_bregx ? operation->number2 : 0);
    else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        push(machine, atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        push(machine, operation->number);
    else if (atom == DW_OP_call_frame_cfa)
        push(machine, machine->cfa);
    else if (atom == DW_OP_plus_uconst)
        push(machine, pop(machine) + operation->number);
    else if (atom == DW_OP_drop)
        pop(machine);
    else if (atom != DW_OP_stack_value)
        combine(machine, atom);
    return NULL;
}

static struct error *run(struct machine *machine, const Dwarf_Op *operations, size_t count)
{
    machine->depth = 0;
    machine->is_value = false;
    machine->is_stuck = false;
    for (size_t i = 0; i < count; i++)
        TRY(run_operation(machine, &operations[i]));
    return NULL;
}

// Leaves the register unknown where its rule needs what is not known.
static struct error *recover(struct machine *machine, Dwarf_Frame *frame, unsigned which, bool is_return,
                             struct registers *caller, bool *has_rule)
{
    const struct cpu *cpu = machine->cpu;
    Dwarf_Op room[3];
    Dwarf_Op *operations = room;
    size_t count;
    *has_rule =
        dwarf_frame_register(frame, (int)register_dwarf_number(cpu, which), room, &operations, &count) == 0 &&
        count;
    // On arm64, a function that makes no calls leaves its return address where it was.
    bool is_unchanged = !*has_rule && !operations && is_return && cpu->lr != NO_REGISTER;
    // libdw's defaults for x64 mix up rax and rbx, so the ABI's are applied here.
    if (!*has_rule && (is_unchanged || (uint64_t)cpu->callee_saved >> which & 1) &&
        register_is_known(machine->registers, which))
        register_set(caller, which, machine->registers->values[which]);
    if (!*has_rule) {
        *has_rule = is_unchanged;
        return NULL;
    }
    TRY(run(machine, operations, count));
    // In an epilogue the rule can still name a slot that has been popped, which a sample does not hold.
    bool is_popped =
        machine->depth && machine->stack[machine->depth - 1] < machine->registers->values[cpu->sp];
    struct error *error = machine->is_value ? NULL : load(machine);
    if (error && is_popped && !is_return) {
        if (register_is_known(machine->registers, which))
            register_set(caller, which, machine->registers->values[which]);
        return error_unless_fatal(error);
    }
    TRY(error);
    uint64_t value = pop(machine);
    if (!machine->is_stuck)
        register_set(caller, which, value);
    return NULL;
}

struct error *native_unwind(struct target *target, const struct cpu *cpu, struct native_library *library,
                            uint64_t address, const struct registers *callee, struct registers *caller,
                            enum native_step *step)
{
    void *frame;
    struct error *no_table = native_library_frame(library, address, &frame);
    if (no_table)
        return cpu == &cpu_x64 ? musl_unwind(target, library, address, no_table, callee, caller, step)
                               : no_table;
    struct machine machine = {.target = target, .cpu = cpu, .registers = callee};
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0)
        count = 0;
    TRY(run(&machine, operations, count));
    machine.cfa = pop(&machine);
    if (machine.is_stuck)
        return error_new(ERROR_NOT_FOUND, "a native frame's place depends on a register that is not known");
    *caller = (struct registers){0};
    register_set(caller, cpu->sp, machine.cfa);
    bool is_signal = false;
    unsigned return_column =
        register_from_dwarf(cpu, (uint64_t)dwarf_frame_info(frame, NULL, NULL, &is_signal));
    bool has_rule = false;
    for (unsigned which = 0; which < cpu->pc; which++) {
        if (which != return_column)
            TRY(recover(&machine, frame, which, false, caller, &has_rule));
    }
    if (return_column != NO_REGISTER)
        TRY(recover(&machine, frame, return_column, true, caller, &has_rule));
    if (return_column == NO_REGISTER || (has_rule && !register_is_known(caller, return_column)))
        return error_new(ERROR_NOT_FOUND,
                         "a native frame's return address is in a register that is not known");
    caller->known &= ~(UINT64_C(1) << return_column);
    if (has_rule)
        register_set(caller, cpu->pc, caller->values[return_column]);
    *step = !has_rule ? NATIVE_OUTERMOST : is_signal ? NATIVE_INTERRUPTED : NATIVE_RETURNS;
    return NULL;
}
