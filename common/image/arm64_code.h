// The few arm64 instructions, and runs of them, that clrlens has to know.
#pragma once

#include "image/frame_rule.h"

enum { ARM64_INSTRUCTION = 4, ARM64_SHAPE_REACH = 16 };

#define ARM64_SYSTEM_CALL 0xd4000001U

// Gives zero, which is no instruction, outside the code.
uint32_t arm64_instruction(struct span code, size_t position);

bool arm64_is_call(uint32_t instruction);

// A return, or a jump without a condition.
bool arm64_is_exit(uint32_t instruction);

// By how much it lowers the stack pointer if it is `sub sp, sp, #N`; otherwise zero.
uint32_t arm64_allocation(uint32_t instruction);

// By a constant, or as it stores.
bool arm64_lowers_stack(uint32_t instruction);

// ldp fp, lr, [fp, #N]
bool arm64_reloads_frame_record(uint32_t instruction);

enum arm64_shape {
    SHAPE_OTHER,
    SHAPE_TABLE_JUMP,    // any instruction of a PLT entry
    SHAPE_SIGNAL_RETURN, // either instruction of the call of rt_sigreturn
    SHAPE_HIJACK_STUB,   // its first
};

// It looks ARM64_SHAPE_REACH bytes each way.
enum arm64_shape arm64_shape_at(struct span code, size_t position);

struct arm64_target {
    uint64_t address; // zero if the instruction is no call or jump, or its target is computed
    bool is_cell;     // the target is the pointer there
};

// `start` is the address of the code.
struct arm64_target arm64_branch_target(struct span code, uint64_t start, size_t position);

// Adds a row for the return address in each frame that libcoreclr fakes for a fault.
MUST_CHECK struct error *arm64_rows_of_trampolines(struct span code, unwind_row_list *rows);
