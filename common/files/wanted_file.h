// A file that a target needs, and how to know it.
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "target/mapping.h"

enum file_kind { FILE_ELF, FILE_PE, FILE_PDB };

struct wanted_file {
    enum file_kind kind;
    const char *recorded; // its path as the target has it, or only a name; untrusted
    // Optional. Its first page, by which a live process's own file is found even if it was deleted.
    const struct mapping *mapping;

    // The id of its kind, by which the cache and the servers know it. They are not asked without one.
    const char *build_id; // ELF, in hexadecimal
    uint32_t time_stamp;  // PE
    uint32_t image_size;  // PE; zero where the two are unknown
    struct span pdb_id;   // a GUID and a stamp
    // Optional. What else `accept` knows it by, in words for messages: "module id ...".
    const char *identity;

    // Alone decides whether a candidate, which may be any bytes at all, is the file. An error that is not
    // fatal refuses it too, and says why. The contents of the accepted one stay where they are.
    struct error *(*accept)(void *context, struct span contents, bool *is_accepted);
    // Optional. Hears of each candidate that was there and is not used; `reason` is NULL for another build.
    struct error *(*refused)(void *context, const char *path, const struct error *reason);
    void *context;
};

// Whether it has the id of its kind.
bool wanted_file_has_key(const struct wanted_file *wanted);

// "build id 0123", "time stamp 89abcdef and image size 1000", "PDB id 0123", then any other id.
void wanted_file_describe_id(const struct wanted_file *wanted, struct text *words);
