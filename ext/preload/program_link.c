// For lldb and a process whose program is in a container, or was deleted. lldb and its
// server open the path that /proc/PID/exe names, which is then another file or none; lldb-server 14 crashes.
// So that one link is made to name a path that does lead to the program.
#include "preload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORTED ssize_t readlink(const char *path, char *buffer, size_t size)
{
    const char *link = getenv("CLRLENS_PROGRAM_LINK");
    const char *program = getenv("CLRLENS_PROGRAM");
    if (!link || !program || strcmp(path, link) != 0)
        return readlinkat(AT_FDCWD, path, buffer, size);
    size_t length = strnlen(program, size);
    memcpy(buffer, program, length);
    return (ssize_t)length;
}
