// The CLI as a front end: standard streams, Ctrl-C, and the one target named on the command line.
#pragma once

#include "execute.h"

#include <sys/types.h>

// At most one is set.
struct target_choice {
    const char *core;
    pid_t pid;
};

// `choice` must outlive the session. Returns NULL without memory.
struct session *cli_session_create(struct target_choice *choice);

// Forgets a Ctrl-C that has had its effect.
void cli_clear_interrupt(void);

// Writes to standard output, and then reports `error` if there is one, which it consumes.
enum status cli_print(struct text *text, struct error *error);

// Consumes `warning`.
void cli_warn(struct error *warning);

// Shows a failure on standard error, releases the outcome and returns its status.
enum status cli_report(struct outcome *outcome);

// The same for an error, which it consumes.
enum status cli_fail(struct error *error);

// Whether the line is exit, quit or q.
bool cli_is_exit(const char *line);
