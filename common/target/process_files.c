#include "target/process_files.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

enum { MAX_LINKS = 40 };

bool process_shares_our_files(pid_t thread)
{
    return proc_entry_is_ours(thread, "ns/mnt") && proc_entry_is_ours(thread, "root");
}

static void drop_last_name(struct text *path, size_t root_length)
{
    while (path->length > root_length && path->data[--path->length] != '/') {
    }
}

// The kernel would follow an absolute link from our root, not from the process's.
static struct error *resolve(const char *path, struct text *here)
{
    size_t root_length = here->length;
    CLEANUP(text_deinit) struct text pending = {0};
    text_append(&pending, path);
    unsigned links = 0;
    for (const char *rest = text_string(&pending); *(rest += strspn(rest, "/"));) {
        const char *name = rest;
        size_t length = strcspn(name, "/");
        rest += length;
        if (length <= 2 && strspn(name, ".") == length) {
            if (length == 2)
                drop_last_name(here, root_length);
            continue;
        }
        text_append_char(here, '/');
        text_append_bytes(here, name, length);
        char link[PATH_MAX];
        ssize_t size = readlink(text_string(here), link, sizeof link);
        if (size <= 0)
            continue;
        if (++links > MAX_LINKS) {
            here->length = 0;
            break;
        }
        drop_last_name(here, root_length);
        if (link[0] == '/')
            here->length = root_length;
        struct text replaced = {0};
        text_printf(&replaced, "%.*s/%s", (int)size, link, rest);
        TRY(text_error(&pending));
        text_deinit(&pending);
        pending = replaced;
        rest = text_string(&pending);
    }
    TRY(text_error(&pending));
    return text_error(here);
}

struct error *process_file_by_path(pid_t thread, const char *path, struct text *here)
{
    if (process_shares_our_files(thread)) {
        text_append(here, path);
        return text_error(here);
    }
    text_printf(here, "/proc/%d/root", thread);
    return resolve(path, here);
}

// The kernel writes a mapping's path for its reader, so after a chroot it begins with the process's root.
struct error *process_file_by_mapping_path(pid_t thread, const char *path, struct text *here)
{
    char root[PATH_MAX];
    size_t length = proc_read_link(thread, "root", root, sizeof root) ? strlen(root) : 0;
    bool is_below = length > 1 && strncmp(path, root, length) == 0 && path[length] == '/';
    return process_file_by_path(thread, is_below ? path + length : path, here);
}

void process_file_mapped(pid_t thread, const struct mapping *mapping, struct text *here)
{
    text_printf(here, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, mapping->start, mapping->end);
}
