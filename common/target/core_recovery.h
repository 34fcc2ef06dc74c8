// Finds a core's native modules in its memory, for when it has no list of mapped files: gcore writes that
// last, and the kernel leaves out one that is too long.
#pragma once

#include "target/core_layout.h"
#include "target/core_notes.h"

// Fills in `notes->files`, and the entry point if that is unknown too.
MUST_CHECK struct error *core_recover_modules(const struct core_layout *layout, struct core_notes *notes);
