// What a table of functions needs from their unwind info, on either CPU.
#pragma once

#include "contracts/reader.h"

// Of the function at `start` whose unwind info is at `address`. Only arm64 has it there, and not in the
// table.
uint64_t unwind_info_function_end(struct reader *in, uint64_t address, uint64_t start);

// Whether its code is a later part of a function: a cold one, or on arm64 one past the first megabyte.
bool unwind_info_continues(struct reader *in, uint64_t address);

// In a ReadyToRun image, a method's GC info follows its unwind info and a personality routine.
uint64_t unwind_info_gc_info(struct reader *in, uint64_t address);
