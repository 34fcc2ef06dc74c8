#include "base/cache_directory.h"

#include "base/cleanup.h"

#include <errno.h>
#include <sys/stat.h>

void cache_directory_name(struct text *path)
{
    const char *own = getenv("CLRLENS_CACHE");
    const char *shared = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (own && own[0])
        text_append(path, own);
    else if (shared && shared[0] == '/') // XDG's rule is to ignore a relative one
        text_printf(path, "%s/clrlens", shared);
    else if (home && home[0])
        text_printf(path, "%s/.cache/clrlens", home);
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

struct error *cache_make_directory(const char *path)
{
    for (size_t length = 0; path[length];) {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        CLEANUP(free_pointer) char *part = strndup(path, length);
        if (!part)
            return error_no_memory();
        int cause = mkdir(part, S_IRWXU) == 0 ? 0 : errno;
        if (cause && !is_directory(part))
            return error_new(cause == EACCES ? ERROR_PERMISSION : ERROR_SYSTEM,
                             "cannot make the cache's folder %s: %s. Name another with CLRLENS_CACHE", part,
                             strerror(cause));
    }
    return NULL;
}

struct error *cache_directory(struct text *path)
{
    size_t start = path->length;
    cache_directory_name(path);
    TRY(text_error(path));
    if (path->length == start)
        return error_new(ERROR_SYSTEM,
                         "there is no cache, since HOME is not set. Name a folder with CLRLENS_CACHE");
    return cache_make_directory(text_string(path) + start);
}
