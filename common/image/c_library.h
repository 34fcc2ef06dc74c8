// Which C library a process runs on.
#pragma once

#include "target/mapping.h"

enum c_library { C_LIBRARY_UNKNOWN, C_LIBRARY_GLIBC, C_LIBRARY_MUSL };

// C_LIBRARY_UNKNOWN for any other file.
enum c_library c_library_at_path(const char *path);

// `*first` is its first mapping, or NULL. It may be NULL itself.
enum c_library c_library_find(const struct mapping_list *mappings, const struct mapping **first);

// "glibc", "musl" or NULL.
const char *c_library_name(enum c_library library);
