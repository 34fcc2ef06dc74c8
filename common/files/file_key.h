// The name by which symbol servers and the cache know a file: NAME/ID/NAME.
#pragma once

#include "files/wanted_file.h"

#include <limits.h>

struct file_key {
    char name[NAME_MAX + 1]; // one plain part of a path
    char id[NAME_MAX + 1];
};

// Returns false for a file without an id, or whose name is no safe part of a path.
bool file_key_make(const struct wanted_file *wanted, struct file_key *key);

void file_key_append_path(const struct file_key *key, struct text *path);
void file_key_append_url(const struct file_key *key, struct text *url);
