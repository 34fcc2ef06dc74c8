// The instructions of IL (ECMA-335 partition III).
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_U8,
    OPERAND_U16,
    OPERAND_I8,
    OPERAND_I32,
    OPERAND_I64,
    OPERAND_R32,
    OPERAND_R64,
    OPERAND_TOKEN,
    OPERAND_SHORT_BRANCH,
    OPERAND_BRANCH,
    OPERAND_SWITCH,
};

struct il_instruction {
    uint32_t offset;
    uint32_t end;
    const char *name;
    enum operand_kind kind;
    struct span operand; // points into the code; a switch's count is not a part of it
    uint32_t target_count;
};

// A prefix counts as an instruction of its own.
MUST_CHECK struct error *il_instruction_decode(struct span code, uint32_t offset,
                                               struct il_instruction *instruction);

// An integer operand, a token, or the bits of a real number.
int64_t il_instruction_number(const struct il_instruction *instruction);

// The offset that a branch, or one case of a switch, leads to. It may lie outside the code.
uint32_t il_instruction_target(const struct il_instruction *instruction, uint32_t index);
