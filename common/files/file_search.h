// Looks for the file that a target had loaded, in all the places where it may be.
#pragma once

#include "base/vector.h"
#include "target/mapped_file.h"
#include "target/target.h"

typedef VECTOR(char *) directory_list;

struct wanted_file {
    const char *recorded;          // its path, as the target has it
    const struct mapping *mapping; // of its start, by which a local process's own file is found; optional
    const char *identity;          // for people: "build id 1f2e..."; NULL if only the very file will do
    // Says whether a candidate is the same build. The contents of the accepted one stay where they are.
    struct error *(*accept)(void *context, struct span contents, bool *is_accepted);
    void *context;
};

// Fails with ERROR_MISSING_FILE, naming the file, its identity and what was rejected.
MUST_CHECK struct error *file_search(struct target *target, const directory_list *search,
                                     const struct wanted_file *wanted, struct mapped_file *file);
