// Keeps a debugger's symbols in step with the runtime's code.
//
// Each symbol file covers some of the code's areas. When one of them changes, the file is dropped, and its
// areas are written again in two files: those that changed, and those that did not. So the areas that keep
// changing soon have a small file to themselves.
#pragma once

#include "host.h"
#include "symbols/code_survey.h"

struct loaded_symbols {
    int descriptor;
    size_t symbol_count;
    VECTOR(struct code_area) areas;
};

// Zero-initialise it.
struct symbol_keeper {
    bool is_off;
    VECTOR(struct loaded_symbols) files;
    bool files_are_outdated; // whatever their areas' digests say
    uint64_t loads;          // how many files it has loaded so far
    VECTOR(int) amendments;  // descriptors that the debugger may read at any time
    struct map reported;     // the hashes of the warnings that were given

    // Of the current target:
    struct code_survey survey;
    bool has_survey;
    uint64_t stop_id; // of the last update
    bool has_amended;
    bool lacks_runtime;
    uint64_t libraries; // how many the debugger knew when no runtime was found
};

// Makes the debugger's symbols those of the runtime. Code that cannot be described is left out, and
// `*omission` then says why.
MUST_CHECK struct error *symbol_keeper_update(struct symbol_keeper *keeper, const struct host *host,
                                              struct runtime *runtime, struct error **omission);

MUST_CHECK struct error *symbol_keeper_unload(struct symbol_keeper *keeper, const struct host *host);

// The next update makes everything anew. These do not call the debugger, which may be gone.
void symbol_keeper_outdate(struct symbol_keeper *keeper);
void symbol_keeper_forget_target(struct symbol_keeper *keeper);
void symbol_keeper_deinit(struct symbol_keeper *keeper);
