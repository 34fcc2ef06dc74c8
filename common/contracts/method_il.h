// Where a method's current IL is: in its image, or wherever an emitter, a profiler or an edit put it.
#pragma once

#include "contracts/method_desc.h"

enum il_source { IL_FROM_IMAGE, IL_EMITTED, IL_REPLACED };

struct method_il {
    uint64_t address; // of its header
    enum il_source source;
    uint64_t version;  // as a code version's il_version
    bool may_be_stale; // its module can be edited, and the runtime does not publish edits
};

// Fails with ERROR_NOT_FOUND if the method has no IL, and with ERROR_UNSUPPORTED if the runtime does
// not publish the way to it.
MUST_CHECK struct error *method_il_find(struct runtime *runtime, const struct method_desc *method,
                                        struct method_il *il);
