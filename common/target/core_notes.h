// What a Linux core's notes say: the process, its threads and its mapped files.
#pragma once

#include "base/cursor.h"
#include "target/target.h"

enum { MAX_CORE_NOTES = 1 << 22, MAX_CORE_THREADS = 1 << 18, MAX_CORE_FILES = 1 << 20 };

struct core_thread {
    uint64_t id;
    struct span registers; // these point into the notes
    struct span floating_registers;
};

struct core_notes {
    uint64_t pid;
    uint64_t entry_point;
    uint64_t page_size;
    size_t count;
    unsigned first_types[3];   // each writer has its own order
    const char *foreign_owner; // the operating system, if it is not Linux
    VECTOR(struct core_thread) threads;
    struct stop_signal signal;
    struct mapping_list files;
};

// Adds the notes of one segment. A note that is cut short ends the segment without an error.
MUST_CHECK struct error *core_notes_parse(struct span segment, struct data_model model,
                                          struct core_notes *notes);

void core_notes_deinit(struct core_notes *notes);
