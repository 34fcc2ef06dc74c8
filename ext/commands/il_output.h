// The listing of a body of IL: its header, locals, instructions and exception clauses.
#pragma once

#include "contracts/il_body.h"
#include "image/metadata.h"
#include "output/writer.h"

// Without `metadata`, tokens are shown as numbers. What is damaged becomes a warning.
MUST_CHECK struct error *il_put_listing(struct runtime *runtime, struct writer *out,
                                        const struct il_body *body, const struct metadata *metadata);
