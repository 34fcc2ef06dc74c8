#include "base/replacement_file.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_ATTEMPTS = 100 };

struct replacement {
    const char *path;
    const char *advice;
    char *destination;
    char *temporary; // set while that file exists
    int descriptor;
    bool is_in_place;
};

static void replacement_deinit(struct replacement *file)
{
    close_descriptor(&file->descriptor);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->destination);
}

static struct error *write_error(const struct replacement *file, int cause)
{
    return error_new(cause == EACCES ? ERROR_PERMISSION : ERROR_SYSTEM, "cannot write %s: %s. %s", file->path,
                     strerror(cause), file->advice ? file->advice : "Name another file");
}

static struct error *create_temporary(struct replacement *file)
{
    const char *slash = strrchr(file->destination, '/');
    int folder_length = slash ? (int)(slash + 1 - file->destination) : 0;
    int cause = EEXIST;
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS && cause == EEXIST; attempt++) {
        char *name;
        if (asprintf(&name, "%.*s.clrlens-%d-%u", folder_length, file->destination, getpid(), attempt) < 0)
            return error_no_memory();
        file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
        if (file->descriptor >= 0) {
            file->temporary = name;
            return NULL;
        }
        cause = errno;
        free(name);
    }
    return write_error(file, cause);
}

static struct error *prepare(struct replacement *file)
{
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    if (exists ? access(file->path, W_OK) != 0 : errno != ENOENT || !file->path[0])
        return write_error(file, errno);
    if (exists && S_ISDIR(status.st_mode))
        return write_error(file, EISDIR);
    file->is_in_place = exists && !S_ISREG(status.st_mode);
    if (file->is_in_place)
        return NULL;
    file->destination = exists ? realpath(file->path, NULL) : strdup(file->path);
    if (!file->destination)
        return write_error(file, errno);
    TRY(create_temporary(file));
    // Only root may give a file away, and some file systems have no owners.
    bool is_given = exists && fchown(file->descriptor, status.st_uid, status.st_gid) == 0;
    (void)is_given;
    return exists && fchmod(file->descriptor, status.st_mode & ACCESSPERMS) != 0 ? write_error(file, errno)
                                                                                 : NULL;
}

struct error *replacement_file_check(const char *path)
{
    CLEANUP(replacement_deinit) struct replacement file = {.path = path, .descriptor = -1};
    return prepare(&file);
}

struct error *replacement_file_write(const char *path, struct span contents)
{
    return replacement_file_edit(path, contents, NULL);
}

struct error *replacement_file_edit(const char *path, struct span contents, const char *advice)
{
    CLEANUP(replacement_deinit) struct replacement file = {.path = path, .advice = advice, .descriptor = -1};
    TRY(prepare(&file));
    if (file.is_in_place)
        file.descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (file.descriptor < 0)
        return write_error(&file, errno);
    for (size_t done = 0; done < contents.size;) {
        ssize_t written = write(file.descriptor, contents.data + done, contents.size - done);
        if (written < 0)
            return write_error(&file, errno);
        done += (size_t)written;
    }
    if (!file.temporary)
        return NULL;
    if (fsync(file.descriptor) != 0 || rename(file.temporary, file.destination) != 0)
        return write_error(&file, errno);
    free(TAKE(file.temporary));
    return NULL;
}
