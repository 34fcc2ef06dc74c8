// Gathers the profiles that dumppgo was asked for, from the target or from files.
#pragma once

#include "commands/command.h"
#include "pgo/profile.h"

struct pgo_selection {
    const char *method; // an address or [MODULE!]NAME; NULL for all
    bool with_dynamic;
    bool with_static;
    bool for_file;
};

// The profile points into the runtime, so it lasts only while the target stays stopped.
MUST_CHECK struct error *pgo_select_from_target(struct invocation *call,
                                                const struct pgo_selection *selection,
                                                struct pgo_profile *profile, struct runtime **runtime);

// The files are the command's operands. `method` is a name, or NULL for all.
MUST_CHECK struct error *pgo_select_from_files(struct invocation *call, const char *method,
                                               struct pgo_profile *profile);
