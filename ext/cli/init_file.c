#include "cli/init_file.h"

#include "base/cleanup.h"
#include "base/replacement_file.h"
#include "cli/gdb_script.h"
#include "cli/installation.h"
#include "output/escape.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

enum { MAX_FILE_SIZE = 64 << 20, BLOCK_SIZE = 1 << 16 };

#define BY_HAND "It is unchanged; edit it by hand"

struct init_file {
    struct text path;
    struct text contents;
    struct stat status;
    bool exists;
    // replace_lines finds these.
    bool has_line_in_block;
    bool would_swallow_a_line;
};

// A debugger reads `preferred` if there is one, and `usual` only otherwise.
struct init_files {
    struct init_file preferred;
    struct init_file usual;
};

static void init_files_deinit(struct init_files *files)
{
    text_deinit(&files->preferred.path);
    text_deinit(&files->preferred.contents);
    text_deinit(&files->usual.path);
    text_deinit(&files->usual.contents);
}

static struct error *locate(const char *debugger, struct init_files *files)
{
    const char *home = getenv("HOME");
    const char *settings = getenv("XDG_CONFIG_HOME");
    if (!home || !*home)
        return error_new(ERROR_NOT_FOUND, "HOME is not set, so %s has no init file. Set it", debugger);
    if (!is_gdb(debugger))
        text_printf(&files->preferred.path, "%s/.lldbinit-lldb", home);
    else if (settings && *settings)
        text_printf(&files->preferred.path, "%s/gdb/gdbinit", settings);
    else
        text_printf(&files->preferred.path, "%s/.config/gdb/gdbinit", home);
    text_printf(&files->usual.path, "%s/.%sinit", home, debugger);
    TRY(text_error(&files->preferred.path));
    files->preferred.exists = stat(text_string(&files->preferred.path), &files->preferred.status) == 0;
    files->usual.exists = stat(text_string(&files->usual.path), &files->usual.status) == 0;
    return text_error(&files->usual.path);
}

static struct error *refuse(struct init_file *file, const char *action, const char *reason)
{
    return error_new(ERROR_SYSTEM, "cannot %s %s: %s. " BY_HAND, action, text_string(&file->path), reason);
}

static struct error *load(struct init_file *file)
{
    if (!file->exists)
        return NULL;
    if (!S_ISREG(file->status.st_mode))
        return refuse(file, "read", "it is not a regular file");
    CLEANUP(close_descriptor) int descriptor = open(text_string(&file->path), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return refuse(file, "read", strerror(errno));
    for (ssize_t size = 1; size; file->contents.length += (size_t)size) {
        char *room = text_reserve(&file->contents, BLOCK_SIZE);
        if (!room)
            return error_no_memory();
        size = read(descriptor, room, BLOCK_SIZE);
        if (size < 0 || file->contents.length > MAX_FILE_SIZE)
            return refuse(file, "read", strerror(size < 0 ? errno : EFBIG));
        if (memchr(room, '\0', (size_t)size))
            return refuse(file, "read", "it has NUL bytes, as UTF-16 does, and the debuggers take UTF-8");
    }
    return NULL;
}

// Copies the contents with `line` in the place of the first line that loads clrlens, and without the others.
// `line` may be NULL. Returns whether there was one. A line inside a block need never run, so it is not one.
static bool replace_lines(const char *debugger, struct init_file *file, const char *line, struct text *result)
{
    CLEANUP(gdb_script_deinit) struct gdb_script script = {0};
    const char *old = text_string(&file->contents);
    bool was_found = false;
    for (size_t size; *old; old += size) {
        size_t length = strcspn(old, "\n");
        bool is_ended = old[length] != '\0';
        size = length + is_ended;
        length -= length && old[length - 1] == '\r';
        bool is_at_top = gdb_script_is_at_top(&script);
        bool names_clrlens = is_init_line(debugger, old, length);
        file->has_line_in_block |= names_clrlens && !is_at_top;
        if (is_gdb(debugger))
            gdb_script_take(&script, old, length);
        if (!names_clrlens || !is_at_top) {
            text_append_bytes(result, old, size);
            continue;
        }
        if (line && !was_found) {
            text_printf(result, "%s%.*s", line, (int)(size - length), old + length);
        } else if (!is_ended && result->length) {
            // The break before it came with it: see add_line.
            result->length--;
            result->length -= result->length && result->data[result->length - 1] == '\r';
        }
        was_found = true;
    }
    // gdb lets the end of the file end a block.
    file->would_swallow_a_line = !gdb_script_is_at_top(&script);
    result->failed |= script.command.failed;
    return was_found;
}

// In place, which also suits a file that has hard links or is mounted, and a link that leads nowhere yet.
static struct error *append(struct init_file *file, struct text *addition)
{
    TRY(text_error(addition));
    CLEANUP(close_descriptor)
    int descriptor = open(text_string(&file->path), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    off_t size = descriptor < 0 ? -1 : lseek(descriptor, 0, SEEK_END);
    if (size < 0)
        return refuse(file, "write", strerror(errno));
    size_t done = 0;
    for (ssize_t written = 0; written >= 0 && done < addition->length; done += (size_t)MAX(written, 0))
        written = write(descriptor, addition->data + done, addition->length - done);
    if (done == addition->length && fsync(descriptor) == 0)
        return NULL;
    const char *cause = strerror(errno);
    if (!done || ftruncate(descriptor, size) == 0)
        return refuse(file, "write", cause);
    return error_new(ERROR_SYSTEM, "cannot write %s: %s. Remove the piece of a line at its end",
                     text_string(&file->path), cause);
}

// A file that has no break after its last line stays so, which lets the line be taken out exactly.
static struct error *add_line(struct init_file *file, const char *line)
{
    const char *contents = text_string(&file->contents);
    if (file->would_swallow_a_line)
        return refuse(file, "add to",
                      "it ends in a block that has no 'end', as of python, if or define, or in a backslash");
    const char *last = strrchr(contents, '\n');
    const char *last_return = strrchr(contents, '\r');
    if (last_return && last_return[1] != '\n')
        return refuse(file, "add to", "a line ends in CR alone, which is no line end to the debuggers");
    const char *line_break = last && last > contents && last[-1] == '\r' ? "\r\n" : "\n";
    bool is_ended = last ? !last[1] : !*contents;
    CLEANUP(text_deinit) struct text addition = {0};
    text_printf(&addition, "%s%s", is_ended ? line : line_break, is_ended ? line_break : line);
    return append(file, &addition);
}

static struct error *rewrite(struct init_file *file, struct text *contents)
{
    TRY(text_error(contents));
    if (file->status.st_nlink > 1)
        return refuse(file, "replace", "it has hard links, which would keep the old text");
    struct span bytes = {(const uint8_t *)text_string(contents), contents->length};
    return replacement_file_edit(text_string(&file->path), bytes, BY_HAND);
}

static void tell(struct text *report, const char *before, struct init_file *file, const char *after)
{
    text_append(report, before);
    escape_for_terminal(report, text_string(&file->path));
    text_printf(report, "%s\n", after);
}

struct error *init_file_install(const char *debugger, struct text *report)
{
    // So that a limit on file sizes is an error, which can be undone.
    signal(SIGXFSZ, SIG_IGN);
    CLEANUP(text_deinit) struct text line = {0};
    CLEANUP(text_deinit) struct text result = {0};
    CLEANUP(init_files_deinit) struct init_files files = {0};
    TRY(installation_init_line(debugger, &line));
    TRY(locate(debugger, &files));
    struct init_file *file = files.preferred.exists ? &files.preferred : &files.usual;
    TRY(load(file));
    bool was_found = replace_lines(debugger, file, text_string(&line), &result);
    TRY(text_error(&result));
    if (!was_found) {
        TRY(add_line(file, text_string(&line)));
        tell(report, "Added clrlens to ", file, "");
    } else if (strcmp(text_string(&result), text_string(&file->contents)) != 0) {
        TRY(rewrite(file, &result));
        tell(report, "Changed ", file, " to load this clrlens");
    } else {
        tell(report, "", file, " loads this clrlens already");
    }
    return NULL;
}

static struct error *remove_lines(const char *debugger, struct init_file *file, struct text *report)
{
    if (!file->exists || !S_ISREG(file->status.st_mode))
        return NULL;
    TRY(load(file));
    CLEANUP(text_deinit) struct text result = {0};
    if (replace_lines(debugger, file, NULL, &result)) {
        TRY(rewrite(file, &result));
        tell(report, "Removed clrlens from ", file, "");
    }
    if (file->has_line_in_block)
        tell(report, "A block in ", file, " may still load clrlens. Edit that by hand");
    return NULL;
}

struct error *init_file_uninstall(const char *debugger, struct text *report)
{
    signal(SIGXFSZ, SIG_IGN);
    CLEANUP(init_files_deinit) struct init_files files = {0};
    TRY(locate(debugger, &files));
    size_t length = report->length;
    TRY(remove_lines(debugger, &files.preferred, report));
    TRY(remove_lines(debugger, &files.usual, report));
    if (report->length == length)
        tell(report, "", files.preferred.exists ? &files.preferred : &files.usual, " does not load clrlens");
    return NULL;
}
