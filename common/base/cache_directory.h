// The one folder that clrlens writes to without being told a path.
#pragma once

#include "base/text.h"

// Appends $CLRLENS_CACHE, else $XDG_CACHE_HOME/clrlens, else ~/.cache/clrlens, and makes it if it is absent.
MUST_CHECK struct error *cache_directory(struct text *path);

// The same without making it. Appends nothing if the user has no home.
void cache_directory_name(struct text *path);

// Makes a folder of a cache, and those that lead to it, for their owner alone.
MUST_CHECK struct error *cache_make_directory(const char *path);
