// A regular file, mapped into our memory.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <sys/stat.h>

struct mapped_file {
    struct span contents;
    char *path;
    struct stat status;
    struct shrink_guard *guard;
};

// Fails with ERROR_MISSING_FILE, or ERROR_PERMISSION. Paths may come from a dump, so anything but a
// regular file is refused without being opened.
MUST_CHECK struct error *mapped_file_open(const char *path, struct mapped_file *file);

// The same for an open file, which the caller may then close. `path` need only describe it.
MUST_CHECK struct error *mapped_file_map(int descriptor, const char *path, struct mapped_file *file);

// Whether the file was rewritten in place. What it has lost then reads as zeros: see shrink_guard.h.
bool mapped_file_changed(const struct mapped_file *file);

void mapped_file_close(struct mapped_file *file);
