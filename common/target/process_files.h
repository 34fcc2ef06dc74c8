// Reaches the files of a process on this machine, which may have another root and other mounts than we do.
#pragma once

#include "base/text.h"
#include "target/mapping.h"

#include <sys/types.h>

// `thread` is any of the process's threads that has not exited. These append a path that we can open, or
// nothing if there is none.

// For a path as the process would open it. Symbolic links and ".." stay inside its root.
MUST_CHECK struct error *process_file_by_path(pid_t thread, const char *path, struct text *here);

// For what is now at a mapping's path. That need not be the file that was mapped.
MUST_CHECK struct error *process_file_by_mapping_path(pid_t thread, const char *path, struct text *here);

// The very file that is mapped, even if it was deleted. Opening it takes CAP_SYS_ADMIN or
// CAP_CHECKPOINT_RESTORE.
void process_file_mapped(pid_t thread, const struct mapping *mapping, struct text *here);

bool process_shares_our_files(pid_t thread);
