// A regular file, mapped into our memory.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <sys/stat.h>

struct mapped_file {
    struct span contents;
    char *path;
    struct stat status;
};

// Fails with ERROR_MISSING_FILE, or ERROR_PERMISSION. Paths may come from a dump, so anything but a
// regular file is refused without being opened.
MUST_CHECK struct error *mapped_file_open(const char *path, struct mapped_file *file);

// Whether the file was rewritten in place. Touching its contents then can raise SIGBUS.
bool mapped_file_changed(const struct mapped_file *file);

void mapped_file_close(struct mapped_file *file);
