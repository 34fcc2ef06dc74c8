// Completes command names and flags.
#pragma once

#include "words.h"

// Adds every word that the last word of `line` could become. `line` begins with the command's name.
MUST_CHECK struct error *complete_line(const char *line, struct words *candidates);
