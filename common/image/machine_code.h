// What a stack walk knows by the bytes of code, on either CPU.
#pragma once

#include "image/x64_stubs.h"

// At a function's first instruction.
struct frame_rule frameless_rule_of(const struct cpu *cpu);

// Whether the bytes before `address` end with a call instruction, as those before any return address do.
bool ends_with_call(const struct cpu *cpu, uint64_t address, const uint8_t code[MAX_CALL_SIZE]);

// Where the call leads that `code` begins with, if it names its target; otherwise zero.
uint64_t direct_call_target(const struct cpu *cpu, uint64_t address, struct span code);

// See x64_stubs.h.
MUST_CHECK struct error *stub_rows(const struct cpu *cpu, struct span code, unwind_row_list *rows);
MUST_CHECK struct error *trampoline_rows(const struct cpu *cpu, struct span code, unwind_row_list *rows);
