// Reads a profile's text from a file or a pipe.
#pragma once

#include "pgo/profile.h"
#include "session.h"

// Adds its methods. `path` must last as long as the profile.
MUST_CHECK struct error *pgo_input_add(const struct host *host, const char *path,
                                       struct pgo_profile *profile);
