// Opens a dump that may be compressed, and passes its unpacked copy on to a debugger.
#pragma once

#include "target/target.h"

// Shows progress while it unpacks, and asks `interrupted` about Ctrl-C.
MUST_CHECK struct error *dump_open(const char *path, bool (*interrupted)(void *context), void *context,
                                   struct target **target);

// Appends the path by which a debugger that replaces this process can open the dump.
MUST_CHECK struct error *dump_hand_over(struct target *target, struct text *path);

// In that debugger: the same path, or NULL if no copy was handed over.
const char *dump_handed_over(void);

// Opens the file that a debugger has open.
MUST_CHECK struct error *dump_open_debuggers(const char *path, struct target **target);
