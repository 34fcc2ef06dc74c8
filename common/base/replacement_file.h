// Writes a file whole or not at all: the contents go into a new file beside it, which then takes its name.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Fails if the file could not be written now. It leaves nothing behind.
MUST_CHECK struct error *replacement_file_check(const char *path);

// A link is followed, and permissions are kept, as is the owner if we may. A pipe or a device is written in
// place, and may block.
MUST_CHECK struct error *replacement_file_write(const char *path, struct span contents);

// The same for a file that the user has not named, so that an error ends in other advice.
MUST_CHECK struct error *replacement_file_edit(const char *path, struct span contents, const char *advice);
