// Downloaded files, each under its key. docs/files.md gives the layout, which later releases must read.
#pragma once

#include "files/file_key.h"
#include "files/file_settings.h"
#include "target/mapped_file.h"

// Appends nothing if there is no place for it.
void file_cache_folder(const struct file_settings *settings, struct text *folder);

// A file that is being written, and is removed unless it is committed. Initialise `descriptor` to -1.
struct cache_draft {
    int descriptor;
    struct text folder;
    struct text path;
};

MUST_CHECK struct error *cache_draft_open(const struct file_settings *settings, struct cache_draft *draft);

// Gives it its place in one step. `file` has it mapped, and gets the new path.
MUST_CHECK struct error *cache_draft_commit(struct cache_draft *draft, const struct file_key *key,
                                            struct mapped_file *file);

void cache_draft_deinit(struct cache_draft *draft);
