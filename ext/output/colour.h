// The few styles of a terminal. Only the CLI uses them: a debugger cannot say where its output goes.
#pragma once

#define STYLE_HEADING "\033[1m"
#define STYLE_ERROR "\033[1;31m"
#define STYLE_WARNING "\033[1;33m"
#define STYLE_PLAIN "\033[0m"

#include <stdbool.h>

struct writer;

// Whether it is a terminal that has styles, and the user has not set NO_COLOR.
bool colour_is_wanted(int descriptor);

// Around the calls that write one whole line.
void colour_begin_heading(struct writer *out);
void colour_end_heading(struct writer *out);
