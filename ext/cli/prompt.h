// Takes commands from standard input: with editing, history and completion on a terminal, and as a
// script otherwise.
#pragma once

#include "execute.h"

enum status prompt_run(struct session *session, bool json);

// Runs one line of a script and folds its status into `overall`. Returns false if the script ends here.
bool script_step(struct session *session, const char *line, bool json, enum status *overall);
