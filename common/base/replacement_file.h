// Writes a file whole or not at all: the contents go into a new file beside it, which then takes its name.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Fails if the file could not be written now. It leaves nothing behind.
MUST_CHECK struct error *replacement_file_check(const char *path);

// A link is followed, and permissions are kept. A pipe or a device is written in place, and may block.
MUST_CHECK struct error *replacement_file_write(const char *path, struct span contents);
