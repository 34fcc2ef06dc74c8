// musl and its start-up code are built without unwind tables. On x64 their frames are inferred from the code.
#pragma once

#include "image/elf_module.h"
#include "image/native_unwind.h"
#include "image/x64_inference.h"

struct inferred_frames {
    uint64_t start; // of the library's code; the rows count from there
    inferred_row_list rows;
};

void inferred_frames_deinit(struct inferred_frames *frames);

// Leaves the rows empty for any other library, or CPU.
MUST_CHECK struct error *musl_frames_infer(struct file_fallback *files, const char *path,
                                           const struct elf_module *module, struct inferred_frames *frames);

// Like native_unwind, where that has found no table. Consumes `no_table`, and returns it if there is no rule.
MUST_CHECK struct error *musl_unwind(struct target *target, struct native_library *library, uint64_t address,
                                     struct error *no_table, const struct registers *callee,
                                     struct registers *caller, enum native_step *step);
