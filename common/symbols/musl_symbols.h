// Gives the debuggers the unwind rules that musl lacks.
#pragma once

#include "contracts/runtime.h"
#include "symbols/symbol_file.h"

// Adds nothing unless the process runs on musl. `file` refers to `id`. See trampoline_symbols_add.
MUST_CHECK struct error *musl_symbols_add(struct runtime *runtime, bool as_linked, struct build_id *id,
                                          struct symbol_file *file);
