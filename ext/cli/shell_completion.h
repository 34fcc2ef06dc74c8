// Answers `clrlens --complete WORD...`, which completion.bash asks.
#pragma once

#include "base/text.h"

// `words` follow the program's name and end with NULL; the last is being typed. Appends a line for each word
// that it could become, and then one with "files", "folders" or "none" for the shell's own completion.
MUST_CHECK struct error *shell_complete(char *const *words, struct text *answer);
