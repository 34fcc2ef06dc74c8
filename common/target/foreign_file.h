// Names the files that people take for a Linux core, and says what to do with each.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Returns NULL for a kind that is not known. `is_inner` means that `start` was unpacked from `path`.
MUST_CHECK struct error *foreign_file_error(struct span start, const char *path, bool is_inner);

// For an ELF core of another operating system.
NEVER_NULL MUST_CHECK struct error *foreign_system_error(const char *path, const char *system);
