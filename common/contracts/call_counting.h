// .NET 10's table of the code versions whose calls are, or were, counted. It rests on the supplement.
#pragma once

#include "contracts/runtime.h"

struct counting_stub {
    uint64_t start;
    uint64_t method_desc;
};

// The runtime turns counting off for a tiered method that it optimised at once.
MUST_CHECK struct error *call_counting_is_disabled(struct runtime *runtime, uint64_t method_desc,
                                                   bool *disabled);

// The last stub that starts at or before `address`, or NULL. It belongs to the runtime.
MUST_CHECK struct error *call_counting_stub_before(struct runtime *runtime, uint64_t address,
                                                   const struct counting_stub **stub);

MUST_CHECK struct error *call_counting_check(struct runtime *runtime);
