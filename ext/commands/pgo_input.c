#include "commands/pgo_input.h"

#include "base/cleanup.h"
#include "pgo/text_format.h"
#include "target/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

enum { POLL_MILLISECONDS = 100, CHUNK_SIZE = 1 << 16, MAX_PIPED_MEBIBYTES = 512 };

static struct error *read_error(const char *path)
{
    return error_new(errno == EACCES ? ERROR_PERMISSION : ERROR_SYSTEM, "cannot read %s: %s", path,
                     strerror(errno));
}

// Waits in short steps, because the debuggers restart a read that Ctrl-C interrupts.
static struct error *read_pipe(const struct host *host, const char *path, struct text *contents)
{
    CLEANUP(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return read_error(path);
    char chunk[CHUNK_SIZE];
    while (contents->length <= (size_t)MAX_PIPED_MEBIBYTES << 20) {
        struct pollfd input = {.fd = descriptor, .events = POLLIN};
        bool is_ready = poll(&input, 1, POLL_MILLISECONDS) > 0;
        if (host->interrupted(host->context))
            return error_interrupted();
        ssize_t size = read(descriptor, chunk, sizeof chunk);
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            return read_error(path);
        // A named pipe also reads as empty before its writer comes.
        if (!size && (is_ready || contents->length))
            return NULL;
        if (size > 0)
            text_append_bytes(contents, chunk, (size_t)size);
        TRY(text_error(contents));
    }
    return error_new(ERROR_BAD_DATA, "%s gives more than %d MiB. Save it as a file, and read that", path,
                     MAX_PIPED_MEBIBYTES);
}

struct error *pgo_input_add(const struct host *host, const char *path, struct pgo_profile *profile)
{
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    CLEANUP(text_deinit) struct text piped = {0};
    struct stat status;
    bool is_pipe = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    TRY(is_pipe ? read_pipe(host, path, &piped) : mapped_file_open(path, &file));
    struct span contents = is_pipe ? (struct span){(const uint8_t *)piped.data, piped.length} : file.contents;
    return error_context(pgo_text_parse(contents, path, profile),
                         "%s is not a whole profile as DOTNET_WritePGOData or 'dumppgo -write' makes it",
                         path);
}
