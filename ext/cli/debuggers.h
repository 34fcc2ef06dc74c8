// Brings the extension into gdb or lldb.
#pragma once

#include "cli/cli_host.h"

// Replaces this process by the debugger, on the session's target. `extra` ends with NULL and goes to
// the debugger. Returns only on failure.
NEVER_NULL MUST_CHECK struct error *debugger_launch(const char *debugger, struct session *session,
                                                    const struct target_choice *choice, char *const *extra);

// The same for a program that is yet to be run. `words` are the debugger's arguments, "--", then the program
// and its own.
NEVER_NULL MUST_CHECK struct error *
debugger_launch_program(const char *debugger, const struct session *session, char *const *words);
