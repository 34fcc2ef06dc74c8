// The servers that the user has turned on, and what each has failed to give.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "files/file_settings.h"
#include "target/mapped_file.h"
#include "target/target.h"

#define MICROSOFT_SYMBOL_SERVER "https://msdl.microsoft.com/download/symbols"

enum { DEFAULT_SERVER_MILLISECONDS = 4 * 60 * 1000 };

enum server_kind { SERVER_SYMBOLS, SERVER_DEBUGINFOD };

struct symbol_server {
    enum server_kind kind;
    const char *url;
    const char *name;      // the URL without its user and password
    uint64_t milliseconds; // for one file
    const char *failure;   // why it is asked no more
    struct map misses;     // from the hash of a file's URL to why it was of no use
};

struct symbol_servers {
    VECTOR(struct symbol_server) all;
    VECTOR(const char *) news; // failures that the user has yet to hear of; whoever shows them empties it
    const char *cache_failure;
    struct http_client *client;
    struct arena arena;
};

// Fails with ERROR_USAGE for anything but a plain http or https URL.
MUST_CHECK struct error *symbol_server_check_url(const char *url);

// Turns a server on, or gives one that is on a fresh start. Nothing is asked of it yet.
MUST_CHECK struct error *symbol_servers_add(struct file_settings *settings, enum server_kind kind,
                                            const char *url, uint64_t milliseconds);

void symbol_servers_forget_failures(struct symbol_servers *servers);
void symbol_servers_destroy(struct symbol_servers *servers);

// Asks each server in turn, and puts the file in the cache. If none has it, `file` stays without a path, and
// `problems` says why. The target only shows progress and sees Ctrl-C.
MUST_CHECK struct error *symbol_servers_fetch(const struct file_settings *settings, struct target *target,
                                              const struct wanted_file *wanted, struct mapped_file *file,
                                              struct text *problems);
