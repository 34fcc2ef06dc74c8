// What clrlens does unasked, when a debugger's process stops. These run outside any command, and cannot fail.
#pragma once

#include "session.h"

// Brings the debugger's symbols up to date, and gives each warning once in a session. `libraries` is any
// number that changes when the process loads one: only then is a runtime looked for again. Returns whether
// there is a runtime.
bool session_update_symbols(struct session *session, uint64_t libraries);

// Whether the signal that the process has just stopped with is the runtime's own business.
bool session_should_pass_signal(struct session *session);

// The first of these for a command, which reports errors itself.
MUST_CHECK struct error *session_require_symbols(struct session *session, struct error **omission);

// For what goes wrong outside any command. Each message is given once in a session.
void session_warn_once(struct session *session, const char *message);
