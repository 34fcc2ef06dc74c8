// The kernel's block of general registers, as ptrace and core notes both give it.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// `machine` is an ELF machine number. Takes the CPU's register names, and "pc" and "sp".
MUST_CHECK struct error *register_from_block(unsigned machine, struct span block, const char *name,
                                             uint64_t *value);
