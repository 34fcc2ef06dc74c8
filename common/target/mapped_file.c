#include "target/mapped_file.h"

#include "base/cleanup.h"
#include "target/shrink_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static struct error *open_error(const char *path)
{
    if (errno == ENOMEM)
        return error_no_memory();
    return error_new(errno == EACCES ? ERROR_PERMISSION : ERROR_MISSING_FILE, "cannot open %s: %s", path,
                     strerror(errno));
}

struct error *mapped_file_open(const char *path, struct mapped_file *file)
{
    *file = (struct mapped_file){0};
    if (stat(path, &file->status) != 0)
        return open_error(path);
    if (!S_ISREG(file->status.st_mode))
        return error_new(ERROR_MISSING_FILE, "cannot open %s: it is not a regular file", path);
    CLEANUP(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return descriptor < 0 ? open_error(path) : mapped_file_map(descriptor, path, file);
}

struct error *mapped_file_map(int descriptor, const char *path, struct mapped_file *file)
{
    *file = (struct mapped_file){0};
    if (fstat(descriptor, &file->status) != 0)
        return open_error(path);
    size_t size = (size_t)file->status.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (data == MAP_FAILED)
        return open_error(path);
    file->contents = (struct span){data, size};
    file->path = strdup(path);
    file->guard = shrink_guard_create(file->contents);
    if (file->path && file->guard)
        return NULL;
    mapped_file_close(file);
    return error_no_memory();
}

bool mapped_file_changed(const struct mapped_file *file)
{
    if (shrink_guard_has_tripped(file->guard))
        return true;
    // A file that was removed or replaced stays as it was for us.
    const struct stat *then = &file->status;
    struct stat now;
    if (!file->path || stat(file->path, &now) != 0 || now.st_dev != then->st_dev ||
        now.st_ino != then->st_ino)
        return false;
    return now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

void mapped_file_close(struct mapped_file *file)
{
    shrink_guard_destroy(file->guard);
    if (file->contents.data)
        munmap((void *)file->contents.data, file->contents.size);
    free(file->path);
    *file = (struct mapped_file){0};
}
