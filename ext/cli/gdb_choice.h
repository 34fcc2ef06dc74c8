// Which gdb can open a dump. Debian and Ubuntu build `gdb` for their own CPU alone.
#pragma once

#include "base/error.h"

// Gives the name of a program on PATH. Fails if none knows the dump's CPU.
MUST_CHECK struct error *gdb_for_core(const char *core_path, const char **program);
