// An ELF core file as a target. It gives only what the file holds: absent memory is unreadable.
#pragma once

#include "target/target.h"

MUST_CHECK struct error *core_file_open(const char *path, struct target **result);

// What was unpacked from a compressed file.
struct core_copy {
    int descriptor; // stays the caller's
    const char *path;
    const char *compression; // a literal
    bool is_in_doubt;
};

MUST_CHECK struct error *core_file_open_copy(const struct core_copy *copy, struct target **result);

// Consumes `reason`, and words it for the user.
NEVER_NULL MUST_CHECK struct error *core_file_refusal(const char *path, struct error *reason);

// Fails for a core whose process is of a kind that only its notes can be read of.
MUST_CHECK struct error *core_file_check_process(const struct target_info *info);
