// Looks for a file that a target needs, in the order of `enum file_place`.
#pragma once

#include "files/file_settings.h"
#include "files/wanted_file.h"
#include "target/mapped_file.h"
#include "target/target.h"

// Fails with ERROR_MISSING_FILE, which names the file, its id and what was refused. A file with no id of any
// kind is taken only from a live process's own mapping.
MUST_CHECK struct error *file_search(struct target *target, const struct file_settings *settings,
                                     const struct wanted_file *wanted, struct mapped_file *file);
