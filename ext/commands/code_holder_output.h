// The end of codeheaps -stat: what keeps a group of dynamic methods, and one of collectible assemblies,
// alive.
#pragma once

#include "heap/code_census.h"
#include "output/writer.h"

// For the largest group of each kind, or the largest that matches `name`; `limit` paths for each. Without a
// GC heap that can be read, `holders` is null and the answer partial.
MUST_CHECK struct error *code_holders_put(struct writer *out, const struct code_census *census,
                                          const char *name, uint64_t limit);

// Says that no search was asked for.
void code_holders_put_skipped(struct writer *out, const struct code_census *census);
