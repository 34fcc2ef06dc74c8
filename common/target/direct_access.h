// A debugger's local process, read without the debugger wherever the kernel allows it. A page costs a third
// of what it does through gdb, and the registers a hundredth.
#pragma once

#include "target/target.h"

// Takes over `debugged`, also on failure. A target that is not local is given back as it is.
MUST_CHECK struct error *direct_access_create(struct target *debugged, struct target **result);
