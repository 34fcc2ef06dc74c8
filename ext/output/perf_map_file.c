#include "output/perf_map_file.h"

#include "base/cleanup.h"
#include "output/escape.h"
#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

struct error *perf_map_append(struct text *contents, const named_code_list *names)
{
    vector_foreach (code, names) {
        text_printf(contents, "%" PRIx64 " %" PRIx64 " %s", code->start, code->size,
                    code->origin == NAMED_STUBS ? "clr$" : "");
        escape_for_terminal(contents, code->name);
        if (code->tier)
            text_printf(contents, " [%s]", code->tier);
        text_append_char(contents, '\n');
    }
    return text_error(contents);
}

bool perf_map_is_open_in(uint64_t pid, const char *path)
{
    struct stat wanted;
    int folder = stat(path, &wanted) == 0 && S_ISREG(wanted.st_mode)
                     ? proc_open(proc_living_thread((pid_t)pid), "fd")
                     : -1;
    DIR *descriptors = folder >= 0 ? fdopendir(folder) : NULL;
    if (!descriptors) {
        close_descriptor(&folder);
        return false;
    }
    bool is_open = false;
    struct stat status;
    for (const struct dirent *entry; !is_open && (entry = readdir(descriptors));)
        is_open = fstatat(folder, entry->d_name, &status, 0) == 0 && status.st_dev == wanted.st_dev &&
                  status.st_ino == wanted.st_ino;
    closedir(descriptors);
    return is_open;
}

static bool write_all(int file, struct span contents)
{
    for (size_t done = 0; done < contents.size;) {
        ssize_t written = write(file, contents.data + done, contents.size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

struct error *perf_map_write_shared(const char *path, struct span contents)
{
    struct stat status;
    if (lstat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_uid != geteuid()))
        return error_new(ERROR_PERMISSION, "%s %s, so it is left alone. Remove it, or name another file",
                         path, S_ISREG(status.st_mode) ? "belongs to another user" : "is not a plain file");
    CLEANUP(free_pointer) char *temporary = NULL;
    if (asprintf(&temporary, "%s.XXXXXX", path) < 0) {
        temporary = NULL;
        return error_no_memory();
    }
    CLEANUP(close_descriptor) int file = mkostemp(temporary, O_CLOEXEC);
    if (file >= 0 && write_all(file, contents) && rename(temporary, path) == 0)
        return NULL;
    int cause = errno;
    if (file >= 0)
        unlink(temporary);
    return error_new(ERROR_SYSTEM, "cannot write %s: %s. Name another file", path, strerror(cause));
}
