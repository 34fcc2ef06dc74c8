// Says what would go wrong before a debugger attaches. Theirs is a bare "Operation not permitted", or no end.
#pragma once

#include "target/target.h"

#include <sys/types.h>

// Fails for what is certain, and prints a warning for the rest.
MUST_CHECK struct error *check_before_attach(const char *debugger, pid_t process);

// Fails for a dump of which gdb would only say that it is none.
MUST_CHECK struct error *check_before_gdb_opens(const struct target_info *dump);
