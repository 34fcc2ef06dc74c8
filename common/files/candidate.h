// Judges a file that may be the wanted one.
#pragma once

#include "files/wanted_file.h"

// The wanted file's own verdict, on contents that are whole. An id lies at the start of a file, so a copy
// that is cut has it too, and so has the debug info that was split from a library.
MUST_CHECK struct error *candidate_judge(const struct wanted_file *wanted, struct span contents,
                                         bool *is_accepted);

// Adds to `problems`, and tells whoever wants the file. Consumes `reason`, which is NULL for another build.
MUST_CHECK struct error *candidate_refuse(const struct wanted_file *wanted, const char *path,
                                          struct error *reason, struct text *problems);
