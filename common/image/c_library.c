#include "image/c_library.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <fnmatch.h>

static const struct {
    const char *pattern;
    enum c_library library;
} known_files[] = {
    {"*/libc.so.6", C_LIBRARY_GLIBC},     {"*/libc-2.*.so", C_LIBRARY_GLIBC},
    {"*/ld-musl-*.so.1", C_LIBRARY_MUSL}, {"*/libc.musl-*.so.1", C_LIBRARY_MUSL},
    {"*musl*/libc.so", C_LIBRARY_MUSL},
};

enum c_library c_library_at_path(const char *path)
{
    const char *name = path_base_name(path);
    bool may_match = strncmp(name, "libc", strlen("libc")) == 0 || strncmp(name, "ld-", strlen("ld-")) == 0;
    for (size_t i = 0; may_match && i < COUNT_OF(known_files); i++) {
        if (fnmatch(known_files[i].pattern, path, 0) == 0)
            return known_files[i].library;
    }
    return C_LIBRARY_UNKNOWN;
}

// A file that the process has only mapped to read it is in one piece.
enum c_library c_library_find(const struct mapping_list *mappings, const struct mapping **first)
{
    for (size_t i = 0; i + 1 < mappings->all.count; i++) {
        const struct mapping *mapping = &mappings->all.items[i];
        enum c_library library = c_library_at_path(mapping->path);
        if (!library || strcmp(mapping->path, mapping[1].path) != 0)
            continue;
        if (first)
            *first = mapping;
        return library;
    }
    if (first)
        *first = NULL;
    return C_LIBRARY_UNKNOWN;
}

const char *c_library_name(enum c_library library)
{
    return library == C_LIBRARY_GLIBC ? "glibc" : library == C_LIBRARY_MUSL ? "musl" : NULL;
}
