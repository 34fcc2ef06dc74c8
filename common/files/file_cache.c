#include "files/file_cache.h"

#include "base/cache_directory.h"
#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define SUBFOLDER "/symbols"

void file_cache_folder(const struct file_settings *settings, struct text *folder)
{
    size_t start = folder->length;
    if (!settings->cache)
        cache_directory_name(folder);
    if (settings->cache || folder->length > start)
        text_append(folder, settings->cache ? settings->cache : SUBFOLDER);
}

static struct error *write_error(struct cache_draft *draft)
{
    const char *cause = strerror(errno);
    return error_new(ERROR_SYSTEM,
                     "cannot write in the cache %s: %s. Name another with setsymbolserver -cache",
                     text_string(&draft->folder), cause);
}

struct error *cache_draft_open(const struct file_settings *settings, struct cache_draft *draft)
{
    if (!settings->cache)
        TRY(cache_directory(&draft->folder));
    text_append(&draft->folder, settings->cache ? settings->cache : SUBFOLDER);
    text_printf(&draft->path, "%s/.download-XXXXXX", text_string(&draft->folder));
    TRY(text_error(&draft->folder));
    TRY(text_error(&draft->path));
    TRY(cache_make_directory(text_string(&draft->folder)));
    draft->descriptor = mkostemp((char *)text_string(&draft->path), O_CLOEXEC);
    return draft->descriptor < 0 ? write_error(draft) : NULL;
}

struct error *cache_draft_commit(struct cache_draft *draft, const struct file_key *key,
                                 struct mapped_file *file)
{
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s/%s/%s", text_string(&draft->folder), key->name, key->id);
    TRY(text_error(&path));
    TRY(cache_make_directory(text_string(&path)));
    text_printf(&path, "/%s", key->name);
    CLEANUP(free_pointer) char *place = path.failed ? NULL : strdup(text_string(&path));
    if (!place)
        return error_no_memory();
    if (fsync(draft->descriptor) != 0 || rename(text_string(&draft->path), place) != 0)
        return write_error(draft);
    draft->path.length = 0;
    free(file->path);
    file->path = TAKE(place);
    return NULL;
}

void cache_draft_deinit(struct cache_draft *draft)
{
    if (draft->descriptor >= 0 && draft->path.length)
        unlink(text_string(&draft->path));
    close_descriptor(&draft->descriptor);
    text_deinit(&draft->folder);
    text_deinit(&draft->path);
}
