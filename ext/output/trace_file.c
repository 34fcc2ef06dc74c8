#include "output/trace_file.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

enum { PATIENCE_MS = 5000 };

static struct error *cannot_write(const char *path, const char *advice)
{
    bool is_denied = errno == EACCES || errno == EPERM || errno == EROFS;
    return error_new(is_denied ? ERROR_PERMISSION : ERROR_SYSTEM, "cannot write %s: %s. %s", path,
                     errno == ENXIO ? "nobody reads from it" : strerror(errno), advice);
}

struct error *trace_file_open(const char *path, struct trace_file *file)
{
    // Opening a pipe would wait for its reader.
    int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    *file = (struct trace_file){.format = trace_format_for(path), .descriptor = open(path, flags)};
    if (file->descriptor < 0 && errno == ENOENT) {
        file->descriptor = open(path, flags | O_CREAT, 0666);
        file->is_new = file->descriptor >= 0;
    }
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return cannot_write(path, "Name another file with -o");
    file->is_regular = S_ISREG(status.st_mode);
    file->path = file->is_regular ? realpath(path, NULL) : NULL;
    file->path = file->path ? file->path : strdup(path);
    return file->path ? NULL : error_no_memory();
}

// A pipe's reader must not hold the process, and the debugger, for ever.
static bool becomes_writable(int descriptor)
{
    bool is_late = poll(&(struct pollfd){descriptor, POLLOUT}, 1, PATIENCE_MS) == 0;
    errno = ENXIO;
    return !is_late;
}

static bool write_all(const struct trace_file *file, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = file->is_regular
                            ? pwrite(file->descriptor, bytes + done, size - done, file->size + (off_t)done)
                            : write(file->descriptor, bytes + done, size - done);
        if (count < 0 && errno != EINTR && !(errno == EAGAIN && becomes_writable(file->descriptor)))
            return false;
        done += (size_t)MAX(count, 0);
    }
    return true;
}

// The next write goes over the closing.
static struct error *write_buffer(struct trace_file *file)
{
    const char *closing = file->is_regular ? file->format->closing : "";
    text_append(&file->buffer, closing);
    TRY(text_error(&file->buffer));
    size_t size = file->buffer.length;
    file->buffer.length = 0;
    if (write_all(file, file->buffer.data, size)) {
        file->size += (off_t)(size - strlen(closing));
        return NULL;
    }
    struct error *error = cannot_write(file->path, "It ends with the last whole record");
    if (file->is_regular && ftruncate(file->descriptor, file->size) == 0)
        write_all(file, closing, strlen(closing));
    close(file->descriptor);
    file->descriptor = -1;
    return error;
}

struct error *trace_file_begin(struct trace_file *file)
{
    if (file->is_regular && ftruncate(file->descriptor, 0) != 0)
        return cannot_write(file->path, "Name another file with -o");
    text_append(&file->buffer, file->format->opening);
    TRY(write_buffer(file));
    file->is_new = false;
    return NULL;
}

struct error *trace_file_add(struct trace_file *file, const struct trace_record *record)
{
    if (file->descriptor < 0)
        return NULL;
    file->format->append(&file->buffer, record);
    return write_buffer(file);
}

struct error *trace_file_close(struct trace_file *file)
{
    if (file->descriptor < 0)
        return NULL;
    bool is_written =
        file->is_regular || write_all(file, file->format->closing, strlen(file->format->closing));
    is_written &= close(file->descriptor) == 0;
    file->descriptor = -1;
    return is_written ? NULL : cannot_write(file->path, "Its end may be missing");
}

void trace_file_deinit(struct trace_file *file)
{
    close_descriptor(&file->descriptor);
    if (file->is_new && file->path)
        unlink(file->path);
    free(file->path);
    text_deinit(&file->buffer);
    *file = (struct trace_file){.descriptor = -1};
}
