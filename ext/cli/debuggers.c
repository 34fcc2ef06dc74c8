#include "cli/debuggers.h"

#include "base/cleanup.h"
#include "words.h"

#include <errno.h>
#include <stdio.h>

bool is_debugger_name(const char *word)
{
    return strcmp(word, "gdb") == 0 || strcmp(word, "lldb") == 0;
}

static bool is_gdb(const char *debugger)
{
    return strcmp(debugger, "gdb") == 0;
}

static struct error *init_line(const char *debugger, struct text *line)
{
    // Found from our own place, so that an installation can be moved.
    CLEANUP(free_pointer) char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_new(ERROR_SYSTEM, "cannot find where clrlens is installed: %s", strerror(errno));
    CLEANUP(text_deinit) struct text path = {0};
    text_printf(&path, "%.*s%s/%s", (int)(path_base_name(program) - program), program,
                CLRLENS_EXTENSION_DIRECTORY, is_gdb(debugger) ? "clrlens-gdb.py" : "libclrlens-lldb.so");
    CLEANUP(free_pointer) char *extension = realpath(text_string(&path), NULL);
    if (!extension) {
        return error_new(ERROR_MISSING_FILE,
                         "this clrlens has no %s extension: %s is missing. Install %s and build it again",
                         debugger, text_string(&path),
                         is_gdb(debugger) ? "Python's headers" : "lldb's headers");
    }
    text_printf(line, is_gdb(debugger) ? "source %s" : "plugin load \"%s\"", extension);
    return text_error(line);
}

struct error *debugger_print_init_line(const char *debugger)
{
    CLEANUP(text_deinit) struct text line = {0};
    TRY(init_line(debugger, &line));
    printf("%s\n", text_string(&line));
    return NULL;
}

PRINTF_LIKE(2) static struct error *add(struct words *arguments, const char *format, ...)
{
    CLEANUP(text_deinit) struct text argument = {0};
    va_list values;
    va_start(values, format);
    text_vprintf(&argument, format, values);
    va_end(values);
    const char *kept = arena_string(&arguments->storage, text_string(&argument));
    return kept && !argument.failed ? vector_push(&arguments->all, kept) : error_no_memory();
}

// Adds nothing if the file is not to be had: clrlens works without it.
static struct error *add_executable(struct session *session, struct words *arguments)
{
    struct target *target;
    const struct mapping_list *mappings;
    TRY(session_target(session, &target));
    TRY(target_mappings(target, &mappings));
    const struct mapping *program = mapping_list_find(mappings, target_about(target)->entry_point);
    struct file_fallback *files = file_fallback_create(target, &session->search);
    if (!files)
        return error_no_memory();
    struct found_file file = {0};
    struct error *error = program ? fallback_find_file(files, program->start, &file) : NULL;
    if (file.path)
        error = add(arguments, "%s%s", file.path[0] == '/' ? "" : "./", file.path);
    else if (program && error && !error_is_fatal(error))
        fprintf(stderr, "clrlens: the dump's executable was not found, so native frames will lack names\n");
    file_fallback_destroy(files);
    return error_unless_fatal(error);
}

static struct error *add_setup(const char *debugger, const struct session *session, struct words *arguments)
{
    const char *before_target = is_gdb(debugger) ? "-iex" : "-O";
    CLEANUP(text_deinit) struct text line = {0};
    TRY(init_line(debugger, &line));
    TRY(add(arguments, "%s", before_target));
    TRY(add(arguments, "%s", text_string(&line)));
    vector_foreach (directory, &session->search) {
        char quote = strchr(*directory, '\'') ? '"' : '\'';
        TRY(add(arguments, "%s", before_target));
        TRY(add(arguments, "clr setclrpath %c%s%c", quote, *directory, quote));
    }
    // See lldb/plugin.cpp.
    return is_gdb(debugger) || setenv("CLRLENS_LAUNCHED_LLDB", "1", 1) == 0 ? NULL : error_no_memory();
}

struct error *debugger_launch(const char *debugger, struct session *session,
                              const struct target_choice *choice, char *const *extra)
{
    TRY(session_open_target(session));
    CLEANUP(words_deinit) struct words arguments = {0};
    TRY(add(&arguments, "%s", debugger));
    if (is_gdb(debugger))
        TRY(add(&arguments, "-q"));
    TRY(add_setup(debugger, session, &arguments));
    TRY(add(&arguments, "%s", choice->core ? "-c" : "-p"));
    TRY(choice->core ? add(&arguments, "%s", choice->core) : add(&arguments, "%d", choice->pid));
    if (choice->core)
        TRY(add_executable(session, &arguments));
    for (; *extra; extra++)
        TRY(add(&arguments, "%s", *extra));
    TRY(vector_push(&arguments.all, NULL));
    execvp(debugger, (char *const *)arguments.all.items);
    return error_new(ERROR_SYSTEM, "cannot run %s: %s. Install it, or use clrlens without a debugger",
                     debugger, strerror(errno));
}
