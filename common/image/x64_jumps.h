// The direct jumps of x64 code.
#pragma once

#include "base/cursor.h"

struct x64_jump {
    int64_t target; // from the start of the code
    bool is_conditional;
};

// Returns false if the bytes at `offset` are no such jump.
bool x64_jump_decode(struct span code, uint64_t offset, struct x64_jump *jump);

// Whether any of the bytes would be a jump to the first, if an instruction began there.
bool x64_may_jump_to_start(struct span code);
