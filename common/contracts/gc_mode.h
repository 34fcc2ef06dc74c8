// Which garbage collector the runtime uses.
#pragma once

#include "contracts/runtime.h"

struct gc_mode {
    enum { GC_UNKNOWN, GC_WORKSTATION, GC_SERVER } kind;
    uint32_t heap_count;
    uint64_t dac_variables; // .NET 10's GcDacVars; zero where the GC publishes a descriptor
};

// Leaves `mode` alone on failure.
MUST_CHECK struct error *gc_mode_read(struct runtime *runtime, struct gc_mode *mode);

MUST_CHECK struct error *gc_mode_check(struct runtime *runtime);
