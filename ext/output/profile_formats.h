// The files that a profile is written as.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct profile_format {
    const char *name; // "folded", "pprof", "speedscope", "svg"
    const char *extension;
    // Appends the file's bytes.
    struct error *(*write)(const struct profile *profile, struct text *bytes);
};

// By the file's extension. Fails with ERROR_USAGE, naming those that it knows.
MUST_CHECK struct error *profile_format_for(const char *path, const struct profile_format **format);
