// Finds the file of a core dump that lldb has open, which its API does not tell before version 18.
#pragma once

#include "target/target.h"

// Opens the core of process `pid` among the files mapped into this process. Several dumps of one
// process are told apart by what `debugger` reads.
MUST_CHECK struct error *loaded_core_open(uint64_t pid, const struct target_ops *debugger, void *context,
                                          struct target **result);
