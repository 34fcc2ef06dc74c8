#include "target/mapped_file.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct error *open_error(const char *path)
{
    return error_new(errno == EACCES ? ERROR_PERMISSION : ERROR_MISSING_FILE, "cannot open %s: %s", path,
                     strerror(errno));
}

struct error *mapped_file_open(const char *path, struct span *contents)
{
    *contents = (struct span){0};
    struct stat status;
    if (stat(path, &status) != 0)
        return open_error(path);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_MISSING_FILE, "cannot open %s: it is not a regular file", path);
    CLEANUP(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return open_error(path);
    if (status.st_size == 0)
        return NULL;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return open_error(path);
    *contents = (struct span){data, (size_t)status.st_size};
    return NULL;
}

void mapped_file_close(struct span *contents)
{
    if (contents->data)
        munmap((void *)contents->data, contents->size);
    *contents = (struct span){0};
}
