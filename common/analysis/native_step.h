// Gets from a native frame to its caller: by its library's tables, or by what is known of code that has none.
#pragma once

#include "analysis/frame_code.h"
#include "image/native_unwind.h"

// An active frame was stopped at its pc, and is making no call.
MUST_CHECK struct error *native_step(struct runtime *runtime, const struct frame_code *code, bool is_active,
                                     const struct registers *callee, struct registers *caller,
                                     enum native_step *step);
