// The file that DOTNET_WritePGOData writes and DOTNET_ReadPGOData reads.
#pragma once

#include "pgo/profile.h"

// Adds the file's methods. `origin` must last as long as the profile. An error begins with its line number.
MUST_CHECK struct error *pgo_text_parse(struct span file, const char *origin, struct pgo_profile *profile);

// No method may have a static profile, which lacks the hashes by which the runtime would find it.
MUST_CHECK struct error *pgo_text_append(const struct pgo_profile *profile, struct text *file);
