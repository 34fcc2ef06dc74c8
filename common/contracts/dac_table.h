// The table of variables that .NET 10 exports for the DAC. Its indexes moved in servicing, so slots are
// counted from those of variables that the descriptor has too.
#pragma once

#include "contracts/runtime.h"

// The address of the slot that holds this global's value.
MUST_CHECK struct error *dac_table_find(struct runtime *runtime, enum layout_entry global, uint64_t *slot);
