// The ReadyToRun half of the ExecutionManager contract.
#pragma once

#include "contracts/execution_manager.h"

// Completes `block`, which comes as a BLOCK_GAP with the image's section.
MUST_CHECK struct error *ready_to_run_find(struct runtime *runtime, uint64_t address,
                                           struct code_block *block);

MUST_CHECK struct error *ready_to_run_is_composite(struct runtime *runtime, uint64_t module,
                                                   bool *is_composite);
