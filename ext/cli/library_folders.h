// Tells a debugger where a dump's native libraries were found, since it would only look at their own paths.
#pragma once

#include "image/file_fallback.h"

struct library_folders {
    directory_list elsewhere; // of libraries that are not at their recorded paths
    directory_list recorded;  // of the others
    bool has_impostor;        // something else lies at a recorded path
};

// Leaves out a folder whose name could change the meaning of a debugger's command.
MUST_CHECK struct error *library_folders_find(struct target *target, struct file_fallback *files,
                                              struct library_folders *folders);

// lldb makes a command of the paths that it is given, in which backticks are evaluated.
bool is_safe_in_lldb(const char *path);

// One command for the debugger's search path. Appends nothing if none is needed.
void library_folders_command(const struct library_folders *folders, bool for_gdb, struct text *command);

void library_folders_deinit(struct library_folders *folders);
