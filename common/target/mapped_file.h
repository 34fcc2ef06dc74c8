// A regular file, mapped into our memory.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Fails with ERROR_MISSING_FILE, or ERROR_PERMISSION. Paths may come from a dump, so anything but a
// regular file is refused without being opened.
MUST_CHECK struct error *mapped_file_open(const char *path, struct span *contents);

void mapped_file_close(struct span *contents);
