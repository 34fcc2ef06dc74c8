// The folders in which this machine has the files of .NET runtimes.
#pragma once

#include "files/file_settings.h"

// Adds those of each installation, then NuGet's runtime packs. `version` is NULL for all versions.
MUST_CHECK struct error *installed_runtime_folders(const char *version, directory_list *folders);
