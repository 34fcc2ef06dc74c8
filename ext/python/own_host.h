// Python itself as a front end: a dump or a process that a script has opened. The session may be used without
// the interpreter's lock.
#pragma once

#include "python/python_glue.h"

#include "session.h"

struct own_host;

// For a dump `pid` is zero. The host owns the session. A process stays stopped from its first read on.
MUST_CHECK struct error *own_host_create(const char *path, pid_t pid, struct own_host **host,
                                         struct session **session);
void own_host_destroy(struct own_host *host);

bool own_host_is_attached(const struct own_host *host);

// Lets the process run until its next read, and drops all that was read.
void own_host_resume(struct own_host *host);

// Raises what a signal's handler raised during the last call, if anything.
bool own_host_reraise(struct own_host *host);
