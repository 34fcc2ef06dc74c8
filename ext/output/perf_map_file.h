// perf-PID.map: its lines, and its place in /tmp, which others write to as well.
#pragma once

#include "symbols/code_names.h"

MUST_CHECK struct error *perf_map_append(struct text *contents, const named_code_list *names);

// Whether the local process has this file open, as a runtime has the map that it writes itself.
bool perf_map_is_open_in(uint64_t pid, const char *path);

// For a name that anyone can foresee: it follows no link, and replaces only a plain file of our own. The new
// one is for its owner alone, since it gives away the process's addresses.
MUST_CHECK struct error *perf_map_write_shared(const char *path, struct span contents);
