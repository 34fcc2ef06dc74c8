// Finds the parts that are installed beside the program, and says why one is absent.
#pragma once

#include "base/text.h"

bool is_debugger_name(const char *word);
bool is_gdb(const char *debugger);

// The one line that loads the extension into the debugger.
MUST_CHECK struct error *installation_init_line(const char *debugger, struct text *line);

// Whether a line, without its end, loads the extension of this or any other installation.
bool is_init_line(const char *debugger, const char *line, size_t length);

// The folder that holds the Python package.
MUST_CHECK struct error *installation_python_folder(struct text *path);

// See ext/preload. The path has no space or colon, and is good for a program that replaces this one.
MUST_CHECK struct error *installation_preload_library(struct text *path);
