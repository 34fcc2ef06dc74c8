#include "cli/installation.h"

#include "base/cleanup.h"
#include "cli/library_folders.h"

#include <errno.h>
#include <fcntl.h>

#define PRELOAD_LIBRARY "libclrlens-preload.so"

struct part {
    const char *title;
    const char *file;
    const char *headers; // without which a build leaves it out
};

#define PYTHON_HEADERS "Python's headers (Debian: python3-dev)"
static const struct part gdb_part = {"gdb extension", "clrlens-gdb.py", PYTHON_HEADERS};
static const struct part python_part = {"Python package", "python/clrlens/__init__.py", PYTHON_HEADERS};
static const struct part lldb_part = {"lldb extension", "libclrlens-lldb.so",
                                      "lldb's headers (Debian: liblldb-dev)"};

bool is_debugger_name(const char *word)
{
    return is_gdb(word) || strcmp(word, "lldb") == 0;
}

bool is_gdb(const char *debugger)
{
    return strcmp(debugger, "gdb") == 0;
}

// Found from the program's own place, so that an installation can be moved or linked to. It need not exist.
static struct error *extension_folder(struct text *folder)
{
    CLEANUP(free_pointer) char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_new(ERROR_SYSTEM, "cannot find where clrlens is installed: /proc/self/exe: %s",
                         strerror(errno));
    *strrchr(program, '/') = '\0';
    const char *bin = strrchr(program, '/');
    text_printf(folder, "%.*s/" CLRLENS_EXTENSION_DIRECTORY, bin ? (int)(bin - program) : 0, program);
    return text_error(folder);
}

static struct error *find_part(const struct part *part, struct text *folder)
{
    TRY(extension_folder(folder));
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%s/%s", text_string(folder), part->file);
    TRY(text_error(&path));
    if (access(text_string(&path), R_OK) == 0)
        return NULL;
    if (errno != ENOENT && errno != ENOTDIR)
        return error_new(ERROR_PERMISSION, "cannot read %s: %s", text_string(&path), strerror(errno));
    if (access(text_string(folder), F_OK) != 0)
        return error_new(ERROR_MISSING_FILE,
                         "the %s is absent: this program is here without the folder %s. Install the whole "
                         "package, or run commands without it: clrlens TARGET COMMAND",
                         part->title, text_string(folder));
    return error_new(ERROR_MISSING_FILE,
                     "this clrlens was built without its %s: %s is missing. Install %s and build it again",
                     part->title, text_string(&path), part->headers);
}

struct error *installation_init_line(const char *debugger, struct text *line)
{
    const struct part *part = is_gdb(debugger) ? &gdb_part : &lldb_part;
    CLEANUP(text_deinit) struct text folder = {0};
    TRY(find_part(part, &folder));
    const char *path = text_string(&folder);
    if (strpbrk(path, "\r\n") || (!is_gdb(debugger) && !is_safe_in_lldb(path)))
        return error_new(ERROR_UNSUPPORTED,
                         "%s would take part of the path %s for a command. Move clrlens to a plainer one",
                         debugger, path);
    text_printf(line, is_gdb(debugger) ? "source %s/%s" : "plugin load \"%s/%s\"", path, part->file);
    return text_error(line);
}

bool is_init_line(const char *debugger, const char *line, size_t length)
{
    const char *command = is_gdb(debugger) ? "source " : "plugin load ";
    const char *file = is_gdb(debugger) ? gdb_part.file : lldb_part.file;
    while (length && strchr(" \t\"'", line[length - 1]))
        length--;
    if (length <= strlen(command) + strlen(file) || memcmp(line, command, strlen(command)) != 0)
        return false;
    const char *name = line + length - strlen(file);
    return name[-1] == '/' && memcmp(name, file, strlen(file)) == 0;
}

struct error *installation_python_folder(struct text *path)
{
    TRY(find_part(&python_part, path));
    text_append(path, "/python");
    return text_error(path);
}

struct error *installation_preload_library(struct text *path)
{
    TRY(extension_folder(path));
    // LD_PRELOAD has no way to quote. The descriptor stays open for lldb's server, which starts later.
    if (strpbrk(text_string(path), " :$")) {
        int folder = open(text_string(path), O_PATH | O_DIRECTORY);
        if (folder < 0)
            return error_new(ERROR_SYSTEM, "cannot open %s: %s", text_string(path), strerror(errno));
        path->length = 0;
        text_printf(path, "/proc/%d/fd/%d", getpid(), folder);
    }
    text_append(path, "/" PRELOAD_LIBRARY);
    TRY(text_error(path));
    return access(text_string(path), R_OK) == 0
               ? NULL
               : error_new(ERROR_MISSING_FILE,
                           "this installation lacks " PRELOAD_LIBRARY ". Install it again");
}
