// Keeps this library to the debugger's own programs: it leaves the environment at once, and is put back for
// lldb's server, and for a debugger that a script wraps. The launcher puts it first in LD_PRELOAD.
#include "preload.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char variable[] = "LD_PRELOAD=";

// With the user's own libraries, as the launcher set it.
static char setting[1 << 14];

static bool starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

// In place, since a shell has a setenv of its own, and reads the array that main is given.
__attribute__((constructor)) static void leave_environment(void)
{
    Dl_info self;
    char **entry = environ;
    while (*entry && !starts_with(*entry, variable))
        entry++;
    if (!*entry || strlen(*entry) >= sizeof setting || !dladdr(setting, &self) ||
        !starts_with(*entry + strlen(variable), self.dli_fname))
        return;
    memcpy(setting, *entry, strlen(*entry) + 1);
    char *libraries = *entry + strlen(variable);
    const char *others = libraries + strlen(self.dli_fname);
    if (*others) {
        memmove(libraries, others + 1, strlen(others));
        return;
    }
    for (; *entry; entry++)
        entry[0] = entry[1];
}

static bool is_debugger(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return starts_with(name, "gdb") || starts_with(name, "lldb");
}

// This runs in the child of a fork, so it allocates nothing.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    if (!setting[0] || !environment || !is_debugger(path))
        return (int)syscall(SYS_execve, path, arguments, environment);
    size_t count = 0;
    while (environment[count])
        count++;
    char *amended[count + 2];
    char **next = amended;
    for (size_t i = 0; i < count; i++) {
        if (!starts_with(environment[i], variable))
            *next++ = environment[i];
    }
    *next++ = setting;
    *next = NULL;
    return (int)syscall(SYS_execve, path, arguments, amended);
}
