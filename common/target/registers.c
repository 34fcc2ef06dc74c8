#include "target/registers.h"

#include "base/cleanup.h"

#include <elf.h>
#include <strings.h>

enum { X64_FIRST_VECTOR_OFFSET = 160, VECTOR_SIZE = 16 };

static const struct register_info x64_registers[] = {
    {"rax", 10, 0},  {"rcx", 11, 2},   {"rdx", 12, 1}, {"rbx", 5, 3},  {"rsp", 19, 7},  {"rbp", 4, 6},
    {"rsi", 13, 4},  {"rdi", 14, 5},   {"r8", 9, 8},   {"r9", 8, 9},   {"r10", 7, 10},  {"r11", 6, 11},
    {"r12", 3, 12},  {"r13", 2, 13},   {"r14", 1, 14}, {"r15", 0, 15}, {"rip", 16, 16}, {"pc", 16},
    {"sp", 19},      {"orig_rax", 15}, {"cs", 17},     {"eflags", 18}, {"ss", 20},      {"fs_base", 21},
    {"gs_base", 22}, {NULL},
};

#define X(number)                                                                                            \
    {                                                                                                        \
        "x" #number, number, number                                                                          \
    }

static const struct register_info arm64_registers[] = {
    X(0),           X(1),  X(2),  X(3),         X(4),   X(5),           X(6),           X(7),
    X(8),           X(9),  X(10), X(11),        X(12),  X(13),          X(14),          X(15),
    X(16),          X(17), X(18), X(19),        X(20),  X(21),          X(22),          X(23),
    X(24),          X(25), X(26), X(27),        X(28),  {"fp", 29, 29}, {"lr", 30, 30}, {"sp", 31, 31},
    {"pc", 32, 32}, X(29), X(30), {"cpsr", 33}, {NULL},
};

const struct cpu cpu_x64 = {
    .name = "x64",
    .machine = EM_X86_64,
    .sp = X64_RSP,
    .fp = X64_RBP,
    .lr = NO_REGISTER,
    .pc = X64_RIP,
    .vector_count = 16,
    .integer_arguments = 6,
    .red_zone = 128,
    .callee_saved = X64_CALLEE_SAVED,
    .vector_prefix = "xmm",
    .registers = x64_registers,
};

const struct cpu cpu_arm64 = {
    .name = "arm64",
    .machine = EM_AARCH64,
    .sp = ARM64_SP,
    .fp = ARM64_FP,
    .lr = ARM64_LR,
    .pc = ARM64_PC,
    .vector_count = 32,
    .integer_arguments = 8,
    .callee_saved = ARM64_CALLEE_SAVED,
    .vector_prefix = "v",
    .registers = arm64_registers,
};

const struct cpu *cpu_named(const char *name)
{
    return strcmp(name, cpu_x64.name) == 0 ? &cpu_x64 : strcmp(name, cpu_arm64.name) == 0 ? &cpu_arm64 : NULL;
}

const struct cpu *cpu_of_machine(unsigned machine)
{
    return machine == cpu_x64.machine ? &cpu_x64 : machine == cpu_arm64.machine ? &cpu_arm64 : NULL;
}

unsigned register_from_dwarf(const struct cpu *cpu, uint64_t number)
{
    for (unsigned which = 0; which <= cpu->pc; which++) {
        if (cpu->registers[which].dwarf == number)
            return which;
    }
    return NO_REGISTER;
}

static struct error *unknown_machine(void)
{
    return error_new(ERROR_UNSUPPORTED, "clrlens reads the registers of x64 and arm64 processes only");
}

static struct error *read_word(struct span block, size_t offset, uint64_t *value)
{
    struct cursor cursor = {.bytes = block};
    cursor_seek(&cursor, offset);
    *value = cursor_uint(&cursor, STACK_WORD);
    return cursor.overrun ? error_new(ERROR_BAD_DATA, "the thread's registers were not recorded") : NULL;
}

struct error *register_from_blocks(const struct register_blocks *blocks, const char *name, uint64_t *value)
{
    const struct cpu *cpu = cpu_of_machine(blocks->machine);
    if (!cpu)
        return unknown_machine();
    for (const struct register_info *each = cpu->registers; each->name; each++) {
        if (strcasecmp(name, each->name) == 0)
            return read_word(blocks->general, (size_t)each->slot * STACK_WORD, value);
    }
    size_t prefix = strlen(cpu->vector_prefix);
    if (strncasecmp(name, cpu->vector_prefix, prefix) == 0 && name[prefix]) {
        char *end;
        size_t vector = strtoul(name + prefix, &end, 10);
        size_t first = cpu == &cpu_x64 ? X64_FIRST_VECTOR_OFFSET : 0;
        if (!*end && vector < cpu->vector_count)
            return read_word(blocks->floating, first + vector * VECTOR_SIZE, value);
    }
    return error_new(ERROR_USAGE, "%s has no general register named %s", cpu->name, name);
}

struct error *registers_from_blocks(const struct register_blocks *blocks, struct registers *registers)
{
    const struct cpu *cpu = cpu_of_machine(blocks->machine);
    if (!cpu)
        return unknown_machine();
    for (size_t i = 0; i <= cpu->pc; i++)
        TRY(read_word(blocks->general, (size_t)cpu->registers[i].slot * STACK_WORD, &registers->values[i]));
    registers->known = all_registers(cpu);
    return NULL;
}
