// The CPUs and their general registers, and the kernel's blocks of those, as ptrace and core notes both give
// them.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Both are in the order of the instruction encoding, which the runtime's unwind and debug info use too.
enum x64_register {
    X64_RAX,
    X64_RCX,
    X64_RDX,
    X64_RBX,
    X64_RSP,
    X64_RBP,
    X64_RSI,
    X64_RDI,
    X64_R8,
    X64_R9,
    X64_R10,
    X64_R11,
    X64_R12,
    X64_R13,
    X64_R14,
    X64_R15,
    X64_RIP,
    X64_REGISTER_COUNT,
};

enum arm64_register {
    ARM64_X0,
    ARM64_X1,
    ARM64_X2,
    ARM64_X3,
    ARM64_X8 = 8,
    ARM64_X19 = 19,
    ARM64_X28 = 28,
    ARM64_FP,
    ARM64_LR,
    ARM64_SP,
    ARM64_PC,
    ARM64_REGISTER_COUNT,
};

enum {
    STACK_WORD = 8,
    MAX_REGISTERS = ARM64_REGISTER_COUNT,
    NO_REGISTER = MAX_REGISTERS,
    X64_ALL = (1 << X64_REGISTER_COUNT) - 1,
    X64_CALLEE_SAVED =
        1 << X64_RBX | 1 << X64_RBP | 1 << X64_R12 | 1 << X64_R13 | 1 << X64_R14 | 1 << X64_R15,
    ARM64_CALLEE_SAVED = (1 << ARM64_LR) - (1 << ARM64_X19),
};

struct cpu {
    const char *name; // as the runtime's descriptor has it
    unsigned machine; // as ELF numbers it
    uint8_t sp;
    uint8_t fp;
    uint8_t lr; // where a call leaves its return address, or NO_REGISTER if that is the stack
    uint8_t pc; // the last
    uint8_t vector_count;
    uint8_t integer_arguments; // how many go in registers
    uint8_t red_zone;          // how far below its stack pointer native code may keep values
    uint32_t callee_saved;
    const char *vector_prefix;
    const struct register_info {
        const char *name;
        uint8_t slot; // in the kernel's block
        uint8_t dwarf;
    } * registers; // by their numbers; then other names, and a NULL one
};

extern const struct cpu cpu_x64;
extern const struct cpu cpu_arm64;

// These give NULL for any other.
const struct cpu *cpu_named(const char *name);
const struct cpu *cpu_of_machine(unsigned machine);

static inline uint64_t all_registers(const struct cpu *cpu)
{
    return (UINT64_C(2) << cpu->pc) - 1;
}

static inline const char *register_name(const struct cpu *cpu, unsigned which)
{
    return cpu->registers[which].name;
}

static inline unsigned register_dwarf_number(const struct cpu *cpu, unsigned which)
{
    return cpu->registers[which].dwarf;
}

// Gives NO_REGISTER for a number that is no general register's.
unsigned register_from_dwarf(const struct cpu *cpu, uint64_t number);

struct registers {
    uint64_t values[MAX_REGISTERS];
    uint64_t known; // a bit for each
};

static inline void register_set(struct registers *registers, unsigned which, uint64_t value)
{
    registers->values[which] = value;
    registers->known |= UINT64_C(1) << which;
}

static inline bool register_is_known(const struct registers *registers, unsigned which)
{
    return which < MAX_REGISTERS && (registers->known >> which & 1);
}

struct register_blocks {
    unsigned machine; // as ELF numbers it
    struct span general;
    struct span floating;
};

// Takes the CPU's register names, and "pc" and "sp". "xmm0", "v0" and so on give their low 64 bits.
MUST_CHECK struct error *register_from_blocks(const struct register_blocks *blocks, const char *name,
                                              uint64_t *value);
MUST_CHECK struct error *registers_from_blocks(const struct register_blocks *blocks,
                                               struct registers *registers);
