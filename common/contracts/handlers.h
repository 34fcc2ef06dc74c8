// The exception clauses of the ExecutionManager contract: those of a compiled body.
#pragma once

#include "contracts/execution_manager.h"
#include "image/exception_clause.h"

// ReadyToRun code that the compiler made up has no token for System.Exception, and sets this instead.
enum { CLAUSE_CATCHES_SYSTEM_EXCEPTION = 0x20 };

// Innermost first, with offsets counted as the block's are. On failure the list keeps the clauses
// before the fault.
MUST_CHECK struct error *handlers_list(struct runtime *runtime, const struct code_block *body,
                                       clause_list *clauses);

// The address at an offset, which may be in the cold part.
uint64_t code_block_address(const struct code_block *body, uint32_t offset);
