// The parameters and locals of a frame, as clrstack shows them.
#pragma once

#include "analysis/variable_value.h"
#include "output/writer.h"

enum { SHOW_PARAMETERS = 0x1, SHOW_LOCALS = 0x2 };

// Opens `frame`, which stays the caller's. Fails only on a fatal error.
MUST_CHECK struct error *variables_put(struct writer *out, struct variable_frame *frame, unsigned shown);
