// The instructions with which the runtime counts a finished compilation. They add its time and the size of
// its IL to the totals of System.Runtime.JitInfo, count the method, and then return the code's address.
#pragma once

#include "base/cursor.h"
#include "target/registers.h"

struct jit_tally {
    uint64_t stop;           // an instruction at which all three registers hold their values
    enum x64_register ticks; // of 100 ns
    enum x64_register il_size;
    enum x64_register code;
    uint64_t total_ticks; // the variable, which has this compilation's by then
};

// Returns how many places in `code`, which lies at `address`, have that shape, and describes the last.
size_t jit_tally_find(struct span code, uint64_t address, struct jit_tally *tally);
