// Adds the line that loads clrlens to a debugger's init file, and takes it out. All other bytes are kept.
#pragma once

#include "base/text.h"

// Both append what they did to `report`, also before a failure. A line of another installation is replaced.
MUST_CHECK struct error *init_file_install(const char *debugger, struct text *report);
MUST_CHECK struct error *init_file_uninstall(const char *debugger, struct text *report);
