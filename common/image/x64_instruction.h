// Takes an x64 instruction apart, as far as is needed to tell its length and what it does to the stack.
#pragma once

#include "base/cursor.h"

enum x64_opcode_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };
enum { X64_NO_REGISTER = 0xff };

struct x64_instruction {
    unsigned size;
    enum x64_opcode_map map;
    unsigned opcode;
    bool is_wide; // its operands have 64 bits
    bool has_operands;
    bool is_direct; // `base` is the operand itself, and no address
    uint8_t reg;    // or more of the opcode, in its low three bits
    uint8_t base;   // X64_RIP too; for an opcode without operands, the register in its low bits
    uint8_t index;
    uint8_t scale;
    int64_t displacement;
    int64_t immediate;
};

// Returns false if no whole instruction begins at `offset`.
bool x64_instruction_decode(struct span code, uint64_t offset, struct x64_instruction *instruction);
