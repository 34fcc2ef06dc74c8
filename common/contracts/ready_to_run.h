// The ReadyToRun half of the ExecutionManager contract.
#pragma once

#include "contracts/execution_manager.h"
#include "image/pe.h"

// Completes `block`, which comes as a BLOCK_GAP with the image's section.
MUST_CHECK struct error *ready_to_run_find(struct runtime *runtime, uint64_t address,
                                           struct code_block *block);

// Adds the functions that hold any of the range.
MUST_CHECK struct error *ready_to_run_functions(struct runtime *runtime, const struct range_section *section,
                                                uint64_t start, uint64_t size, code_function_list *functions);

// Where the methods start that the runtime has prepared, in order.
MUST_CHECK struct error *ready_to_run_entries(struct runtime *runtime, const struct range_section *section,
                                              address_list *entries);

// Adds memory that changes whenever the runtime prepares another.
MUST_CHECK struct error *ready_to_run_watch(struct runtime *runtime, const struct range_section *section,
                                            struct memory_watch *watch);

// Where the image's BLOCK_CALL_THUNKs lie.
MUST_CHECK struct error *ready_to_run_thunks(struct runtime *runtime, const struct range_section *section,
                                             struct pe_range *range);

MUST_CHECK struct error *ready_to_run_is_composite(struct runtime *runtime, uint64_t module,
                                                   bool *is_composite);
