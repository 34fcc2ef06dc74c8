// What clrinfo says of a dump.
#pragma once

#include "session.h"

// The lines on its file, inside the object that describes the target.
void dump_put_kind(struct writer *out, const struct target_info *info);

// What it holds, which commands that serves, and how to get more. `runtime` is NULL if it cannot be opened.
MUST_CHECK struct error *dump_put_assessment(struct writer *out, struct target *target,
                                             struct runtime *runtime);
