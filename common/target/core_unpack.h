// Opens a core that may be compressed, by way of a sparse copy without a name.
#pragma once

#include "target/target.h"

#define MAX_UNPACKED_SIZE (UINT64_C(4) << 40)

struct unpack_settings {
    // The first that takes a file gets the copy. They begin with the cache, which is made if need be, and end
    // with NULL.
    const char *const *folders;
    // Says how far the work has got, and fails to stop it.
    struct error *(*report)(void *context, uint64_t done, uint64_t total);
    void *context;
};

MUST_CHECK struct error *core_unpack_open(const char *path, const struct unpack_settings *settings,
                                          struct target **result);
