// Follows a gdb script line by line, to tell where a command would run as soon as gdb reads it.
#pragma once

#include "base/text.h"

// Zero-initialise it.
struct gdb_script {
    struct text command; // so far, while its lines end in backslashes
    size_t depth;        // of the blocks that await their 'end'
    bool is_verbatim;    // the innermost block does not hold gdb's commands
    bool is_continued;
    bool is_taken_over; // by Python's prompt, which reads all the rest
};

void gdb_script_deinit(struct gdb_script *script);

// `line` is without its end. A lack of memory shows in `command`.
void gdb_script_take(struct gdb_script *script, const char *line, size_t length);

// Whether the next line would be a command of its own, outside any block.
bool gdb_script_is_at_top(const struct gdb_script *script);
