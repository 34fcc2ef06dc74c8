// Unwinds one native frame by its DWARF call frame information, which libdw decodes. It never guesses.
#pragma once

#include "image/native_library.h"

enum native_step {
    NATIVE_RETURNS,     // to the caller
    NATIVE_INTERRUPTED, // this is a signal's frame, and the result is what the signal interrupted
    NATIVE_OUTERMOST,   // there is no caller
};

// `address` is within the frame's instruction: its pc, or just before a return address.
MUST_CHECK struct error *native_unwind(struct target *target, const struct cpu *cpu,
                                       struct native_library *library, uint64_t address,
                                       const struct registers *callee, struct registers *caller,
                                       enum native_step *step);
