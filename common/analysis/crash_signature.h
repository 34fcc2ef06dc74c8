// Names a crash so that other runs with the same defect get the same name.
#pragma once

#include "analysis/crash.h"
#include "base/text.h"

const char *crash_kind_name(enum crash_kind kind);

// On failure the text keeps what came before the fault.
MUST_CHECK struct error *crash_signature(struct runtime *runtime, const struct crash *crash,
                                         struct text *signature);
