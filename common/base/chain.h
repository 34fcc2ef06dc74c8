// Guards a walk along a linked list in untrusted memory, in constant space (Brent's method).
#pragma once

#include "base/error.h"

struct chain {
    const char *name; // for messages: "the code heap list"
    uint64_t steps;
    uint64_t checkpoint;
};

// Call with each node. Fails on a cycle, within a few laps of it, or on an absurdly long list.
MUST_CHECK struct error *chain_step(struct chain *chain, uint64_t node);

NEVER_NULL MUST_CHECK struct error *chain_cycle_error(const char *name, uint64_t node);
