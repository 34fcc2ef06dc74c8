// The general registers of x64, and the kernel's blocks of them, as ptrace and core notes both give them.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// In the order of the instruction encoding, which the runtime's unwind and debug info use too.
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

enum {
    X64_WORD = 8,
    X64_VECTOR_COUNT = 16,
    X64_ALL = (1 << X64_REGISTER_COUNT) - 1,
    X64_CALLEE_SAVED =
        1 << X64_RBX | 1 << X64_RBP | 1 << X64_R12 | 1 << X64_R13 | 1 << X64_R14 | 1 << X64_R15,
};

struct registers {
    uint64_t values[X64_REGISTER_COUNT];
    uint32_t known; // a bit for each
};

static inline void register_set(struct registers *registers, unsigned which, uint64_t value)
{
    registers->values[which] = value;
    registers->known |= 1U << which;
}

static inline bool register_is_known(const struct registers *registers, unsigned which)
{
    return which < X64_REGISTER_COUNT && (registers->known >> which & 1);
}

const char *register_name(unsigned which);
unsigned register_dwarf_number(unsigned which);

// Gives X64_REGISTER_COUNT for a number that is no general register's.
unsigned register_from_dwarf(uint64_t number);

struct register_blocks {
    unsigned machine; // as ELF numbers it
    struct span general;
    struct span floating;
};

// Takes the CPU's register names, and "pc" and "sp". "xmm0" and so on give their low 64 bits.
MUST_CHECK struct error *register_from_blocks(const struct register_blocks *blocks, const char *name,
                                              uint64_t *value);
MUST_CHECK struct error *registers_from_blocks(const struct register_blocks *blocks,
                                               struct registers *registers);
