// An operand that is a MethodDesc, or an address in a method's code or in a stub that leads to it.
#pragma once

#include "commands/method_output.h"

// `body` is of the kind BLOCK_METHOD only if the address lies in one.
MUST_CHECK struct error *method_operand_open(struct runtime *runtime, struct writer *out, uint64_t address,
                                             struct method_view *view, struct code_block *body);
