// Where the user has said to look for files. Zero-initialised, it names no folder and no server.
#pragma once

#include "base/vector.h"
#include "files/wanted_file.h"

typedef VECTOR(char *) directory_list;

enum file_place {
    PLACE_NONE,
    PLACE_RECORDED,
    PLACE_SEARCH,
    PLACE_SYSROOT,
    PLACE_INSTALLED,
    PLACE_CACHE,
    PLACE_SERVER,
};

struct search_outcome {
    const struct wanted_file *wanted;
    enum file_place place;
    const char *path;     // NULL if it was not found
    const char *problems; // with what was refused, or with a server; "" for none
};

struct symbol_servers;

struct file_settings {
    directory_list directories;          // --search and setclrpath
    directory_list debugger_directories; // its sysroot and its own search path
    directory_list stores;               // setsymbolserver -directory
    char *cache;                         // NULL for cache_directory's
    struct symbol_servers *servers;      // NULL while they are off
    // Optional. Hears how each search ends.
    struct error *(*observe)(void *context, const struct search_outcome *outcome);
    void *observer;
};

void file_settings_deinit(struct file_settings *settings);

// Copies `length` bytes of `path`, unless the list has them already.
MUST_CHECK struct error *directory_list_add(directory_list *list, const char *path, size_t length);

// For a user's word: makes it absolute, and fails with ERROR_USAGE unless it names a folder.
MUST_CHECK struct error *directory_list_add_existing(directory_list *list, const char *path);

bool directory_lists_are_equal(const directory_list *one, const directory_list *other);
void directory_list_deinit(directory_list *list);
