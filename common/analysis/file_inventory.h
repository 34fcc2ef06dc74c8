// All the files that a target has a use for, and where each one is.
#pragma once

#include "base/arena.h"
#include "files/file_search.h"

struct listed_file {
    struct wanted_file wanted; // without its mapping and callbacks
    const char *id;            // in words; NULL if it is not known
    enum file_place place;
    bool is_in_memory;    // the target has all that commands need of it
    const char *found;    // NULL if it was not, or was not looked for
    const char *problems; // NULL for none
};

struct file_inventory {
    VECTOR(struct listed_file) files;
    struct error *gap;  // why the list may not be whole
    const char *notice; // of files that are known by their shape alone
    struct arena arena;
};

// The target must be stopped. For a dump this asks the servers that are on.
MUST_CHECK struct error *file_inventory_take(struct target *target, const struct file_settings *settings,
                                             struct file_inventory *inventory);

// For a live process, which should be running again: asks the servers for what is missing.
MUST_CHECK struct error *file_inventory_fetch(struct target *target, const struct file_settings *settings,
                                              struct file_inventory *inventory);

void file_inventory_deinit(struct file_inventory *inventory);
