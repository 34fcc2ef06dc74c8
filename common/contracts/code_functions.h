// The functions of a compiled body, and their prologues.
#pragma once

#include "contracts/execution_manager.h"
#include "image/x64_unwind.h"

// Adds them in the order of their addresses. The main part comes first.
MUST_CHECK struct error *code_functions_list(struct runtime *runtime, const struct code_block *body,
                                             code_function_list *functions);

MUST_CHECK struct error *code_function_at(struct runtime *runtime, const struct code_block *body,
                                          uint64_t address, struct code_function *function);

// For x64 alone. A cold part gets the prologue of its hot part, marked as done.
MUST_CHECK struct error *code_function_prolog(struct runtime *runtime, const struct code_block *body,
                                              const struct code_function *function, struct prolog *prolog);

// The rule for a frame that is making a call at `address`.
MUST_CHECK struct error *code_function_rule(struct runtime *runtime, const struct code_block *body,
                                            const struct code_function *function, uint64_t address,
                                            struct frame_rule *rule);

// The rules at each instruction. They are right for what lies well within the window.
MUST_CHECK struct error *code_function_rows(struct runtime *runtime, const struct code_block *body,
                                            const struct code_function *function,
                                            const struct code_window *code, unwind_row_list *rows);

// Counts as if the cold part followed the rest, as the body's IL map does.
uint32_t code_block_offset(const struct code_block *body, uint64_t address);
