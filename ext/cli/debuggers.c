#include "cli/debuggers.h"

#include "base/cleanup.h"
#include "cli/gdb_choice.h"
#include "cli/installation.h"
#include "cli/library_folders.h"
#include "cli/preflight.h"
#include "dump_opening.h"
#include "files/symbol_servers.h"
#include "output/escape.h"
#include "target/process_files.h"
#include "target/procfs.h"
#include "words.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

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

// A command that runs before the target is opened.
static struct error *add_early(const char *debugger, const char *command, struct words *arguments)
{
    TRY(add(arguments, "%s", is_gdb(debugger) ? "-iex" : "-O"));
    return add(arguments, "%s", command);
}

// Adds nothing if the file is not to be had: clrlens works without it.
static struct error *add_executable(const char *debugger, struct target *target, struct file_fallback *files,
                                    struct words *arguments)
{
    const struct mapping_list *mappings;
    TRY(target_mappings(target, &mappings));
    const struct mapping *program = mapping_list_find(mappings, target_about(target)->entry_point);
    struct found_file file = {0};
    struct error *error = program ? fallback_find_file(files, program->start, &file) : NULL;
    if (file.path && (is_gdb(debugger) || is_safe_in_lldb(file.path)))
        return add(arguments, "%s%s", file.path[0] == '/' ? "" : "./", file.path);
    if (file.path)
        error = error_new(ERROR_BAD_DATA, "the path %s could be taken for a command", file.path);
    if (error && !error_is_fatal(error)) {
        CLEANUP(text_deinit) struct text reason = {0};
        escape_for_terminal(&reason, error->message);
        fprintf(stderr,
                "clrlens: %s goes without the dump's executable, so native frames will lack names: %s\n",
                debugger, text_string(&reason));
    }
    return error_unless_fatal(error);
}

static struct error *add_libraries(const char *debugger, struct target *target, struct file_fallback *files,
                                   struct words *arguments)
{
    CLEANUP(library_folders_deinit) struct library_folders folders = {0};
    CLEANUP(text_deinit) struct text command = {0};
    TRY(library_folders_find(target, files, &folders));
    library_folders_command(&folders, is_gdb(debugger), &command);
    TRY(text_error(&command));
    // gdb takes whatever is at a recorded path, unless a sysroot leads it away.
    if (folders.has_impostor && is_gdb(debugger))
        TRY(add_early(
            debugger,
            "python if gdb.parameter('sysroot') in ('', 'target:'): gdb.execute('set sysroot /dev/null')",
            arguments));
    return command.length ? add_early(debugger, text_string(&command), arguments) : NULL;
}

static struct error *add_dump_files(const char *debugger, struct session *session, struct words *arguments)
{
    struct target *target;
    TRY(session_target(session, &target));
    struct file_fallback *files = file_fallback_create(target, &session->search);
    struct error *error = files ? add_libraries(debugger, target, files, arguments) : error_no_memory();
    if (!error)
        error = add_executable(debugger, target, files, arguments);
    file_fallback_destroy(files);
    return error;
}

static struct error *add_all(struct words *arguments, const char *const *words)
{
    for (; *words; words++)
        TRY(add(arguments, "%s", *words));
    return NULL;
}

// createdump does not put the thread that crashed first, and the debuggers begin with the first.
static struct error *add_thread_choice(const char *debugger, struct target *target, struct words *arguments)
{
    CLEANUP(vector_deinit) thread_list threads = {0};
    struct stop_signal signal;
    TRY(target_threads(target, &threads));
    TRY(target_signal(target, &signal));
    if (!signal.number || !threads.count || signal.thread == threads.items[0])
        return NULL;
    TRY(add(arguments, "%s", is_gdb(debugger) ? "-ex" : "-o"));
    return add(arguments, "clr setthread -t %" PRIu64, signal.thread);
}

// Otherwise a dump opens with a line for each thread, and with advice on a library that is of no use for it.
static struct error *add_quiet_opening(struct words *arguments)
{
    return add_all(arguments, (const char *[]){"-iex", "set print thread-events off", "-iex",
                                               "set auto-load libthread-db off", NULL});
}

static struct error *check_path(const char *debugger, const char *path)
{
    if (is_gdb(debugger) || is_safe_in_lldb(path))
        return NULL;
    return error_new(ERROR_USAGE, "lldb would take part of the path %s for a command. Rename it", path);
}

static struct error *add_setup(const char *debugger, const struct session *session, struct words *arguments)
{
    const char *before_target = is_gdb(debugger) ? "-iex" : "-O";
    CLEANUP(text_deinit) struct text line = {0};
    TRY(installation_init_line(debugger, &line));
    TRY(add(arguments, "%s", before_target));
    TRY(add(arguments, "%s", text_string(&line)));
    vector_foreach (directory, &session->search.directories) {
        TRY(check_path(debugger, *directory));
        char quote = strchr(*directory, '\'') ? '"' : '\'';
        TRY(add(arguments, "%s", before_target));
        TRY(add(arguments, "clr setclrpath %c%s%c", quote, *directory, quote));
    }
    const struct symbol_servers *servers = session->search.servers;
    for (size_t i = 0; servers && i < servers->all.count; i++) {
        const struct symbol_server *server = &servers->all.items[i];
        TRY(add(arguments, "%s", before_target));
        TRY(add(arguments, "clr setsymbolserver %s'%s'",
                server->kind == SERVER_DEBUGINFOD ? "-debuginfod " : "", server->url));
    }
    // See lldb/plugin.cpp.
    return is_gdb(debugger) || setenv("CLRLENS_LAUNCHED_LLDB", "1", 1) == 0 ? NULL : error_no_memory();
}

PRINTF_LIKE(2) static struct error *set_variable(const char *name, const char *format, ...)
{
    CLEANUP(text_deinit) struct text value = {0};
    va_list values;
    va_start(values, format);
    text_vprintf(&value, format, values);
    va_end(values);
    return setenv(name, text_string(&value), 1) == 0 ? text_error(&value) : error_no_memory();
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one;
    struct stat other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

// The names in a container are not to be trusted in a command of lldb.
static bool is_plain(const char *path)
{
    return !path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+")];
}

// Gives nothing if the name that the process's program has is good here too.
static struct error *locate_program(pid_t process, struct text *program)
{
    char name[PATH_MAX];
    if (!proc_read_link(process, "exe", name, sizeof name))
        return NULL;
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/task/%d/exe", process, process);
    if (process_shares_our_files(process) && is_same_file(name, link))
        return NULL;
    TRY(process_file_by_mapping_path(process, name, program));
    if (!is_same_file(text_string(program), link) || !is_plain(text_string(program))) {
        program->length = 0;
        text_append(program, link);
    }
    return text_error(program);
}

// gdb enters a process's mounts by itself. lldb looks for all files among ours.
static struct error *add_lldb_files(pid_t process, struct words *arguments)
{
    CLEANUP(text_deinit) struct text program = {0};
    TRY(locate_program(process, &program));
    if (!program.length)
        return NULL;
    // See ext/preload/program_link.c.
    TRY(set_variable("CLRLENS_PROGRAM_LINK", "/proc/%d/exe", process));
    TRY(set_variable("CLRLENS_PROGRAM", "%s", text_string(&program)));
    TRY(add(arguments, "-O"));
    TRY(add(arguments, "target create --no-dependents %s", text_string(&program)));
    if (process_shares_our_files(process))
        return NULL;
    // This name is often an absolute link, which would lead out of the root.
    static const char loader[] = "/lib64/ld-linux-x86-64.so.2";
    CLEANUP(text_deinit) struct text here = {0};
    TRY(process_file_by_path(process, loader, &here));
    if (here.length && is_plain(text_string(&here))) {
        TRY(add(arguments, "-O"));
        TRY(add(arguments, "target modules search-paths add %s %s", loader, text_string(&here)));
    }
    TRY(add(arguments, "-O"));
    return add(arguments, "target modules search-paths add / /proc/%d/root/", process);
}

static bool is_program(struct text *path)
{
    struct stat status;
    return stat(text_string(path), &status) == 0 && S_ISREG(status.st_mode) &&
           access(text_string(path), X_OK) == 0;
}

// As a shell would. The debuggers look in the current folder first, and open without a program if none is
// found.
static struct error *find_program(const char *name, struct text *path)
{
    const char *extension = strrchr(name, '.');
    if (extension && strcmp(extension, ".dll") == 0)
        return error_new(ERROR_USAGE, "%s is an assembly, not a program. Write -- dotnet %s", name, name);
    text_append(path, name);
    if (strchr(name, '/') && is_program(path))
        return NULL;
    for (const char *folders = strchr(name, '/') ? NULL : getenv("PATH"); folders && *folders;) {
        size_t length = strcspn(folders, ":");
        path->length = 0;
        text_printf(path, "%.*s/%s", length ? (int)length : 1, length ? folders : ".", name);
        if (is_program(path))
            return NULL;
        folders += length + (folders[length] == ':');
    }
    return error_new(ERROR_MISSING_FILE, "there is no program %s%s. Give the path of an executable file",
                     name, strchr(name, '/') ? "" : " on PATH");
}

static struct error *preload(void)
{
    CLEANUP(text_deinit) struct text library = {0};
    TRY(installation_preload_library(&library));
    const char *others = getenv("LD_PRELOAD");
    return set_variable("LD_PRELOAD", "%s%s%s", text_string(&library), others ? " " : "",
                        others ? others : "");
}

static struct error *begin(const char *debugger, const struct session *session, struct words *arguments)
{
    TRY(add(arguments, "%s", debugger));
    if (is_gdb(debugger))
        TRY(add(arguments, "-q"));
    return add_setup(debugger, session, arguments);
}

// gdb 18 would wait at its pager in the middle of opening, with a process stopped. The user's setting is
// taken after their early commands, and is back before their others.
static struct error *add_unpaged(struct words *arguments, char *const *extra)
{
    TRY(add_all(arguments, (const char *[]){"-ex", "eval \"set pagination %d\", $_clr_paged", NULL}));
    TRY(add_all(arguments, (const char *const *)extra));
    return add_all(arguments, (const char *[]){"-iex", "set $_clr_paged = $_gdb_setting(\"pagination\")",
                                               "-iex", "set pagination off", NULL});
}

// Ends with `rest`, and returns only on failure.
NEVER_NULL static struct error *replace_process(struct words *arguments, char *const *rest)
{
    TRY(add_all(arguments, (const char *const *)rest));
    TRY(vector_push(&arguments->all, NULL));
    const char *debugger = arguments->all.items[0];
    execvp(debugger, (char *const *)arguments->all.items);
    return error_new(
        ERROR_SYSTEM,
        "cannot run %s: %s. Install it, with that name on PATH, or use clrlens without a debugger", debugger,
        strerror(errno));
}

struct error *debugger_launch(const char *debugger, struct session *session,
                              const struct target_choice *choice, char *const *extra)
{
    CLEANUP(words_deinit) struct words arguments = {0};
    TRY(begin(debugger, session, &arguments));
    TRY(session_open_target(session));
    if (choice->core && is_gdb(debugger))
        TRY(check_before_gdb_opens(target_about(session->target)));
    if (choice->pid)
        TRY(check_before_attach(debugger, (pid_t)target_about(session->target)->pid));
    if (choice->pid)
        TRY(preload());
    if (choice->pid && !is_gdb(debugger))
        TRY(add_lldb_files(choice->pid, &arguments));
    TRY(add(&arguments, "%s", choice->core ? "-c" : "-p"));
    CLEANUP(text_deinit) struct text core = {0};
    if (choice->core)
        TRY(dump_hand_over(session->target, &core));
    if (choice->core)
        TRY(check_path(debugger, text_string(&core)));
    if (choice->core && is_gdb(debugger))
        TRY(gdb_for_core(text_string(&core), &arguments.all.items[0]));
    TRY(choice->core ? add(&arguments, "%s", text_string(&core)) : add(&arguments, "%d", choice->pid));
    if (choice->core)
        TRY(add_dump_files(debugger, session, &arguments));
    if (choice->core && is_gdb(debugger))
        TRY(add_quiet_opening(&arguments));
    if (choice->core)
        TRY(add_thread_choice(debugger, session->target, &arguments));
    if (!is_gdb(debugger))
        return replace_process(&arguments, extra);
    TRY(add_unpaged(&arguments, extra));
    return replace_process(&arguments, (char *[]){NULL});
}

struct error *debugger_launch_program(const char *debugger, const struct session *session, char *const *words)
{
    char *const *dashes = words;
    while (*dashes && strcmp(*dashes, "--") != 0)
        dashes++;
    if (!*dashes)
        return error_new(ERROR_USAGE,
                         "%s needs a target before %s, or -- PROGRAM after it. See 'clrlens --help'",
                         debugger, *words);
    if (!dashes[1])
        return error_new(ERROR_USAGE, "a program must follow --. See 'clrlens --help'");
    CLEANUP(text_deinit) struct text program = {0};
    TRY(find_program(dashes[1], &program));
    CLEANUP(words_deinit) struct words arguments = {0};
    TRY(begin(debugger, session, &arguments));
    TRY(preload());
    if (!getenv("DOTNET_EnableWriteXorExecute") && !getenv("COMPlus_EnableWriteXorExecute")) {
        TRY(add(&arguments, "%s", is_gdb(debugger) ? "-iex" : "-O"));
        TRY(add(&arguments, "%s DOTNET_EnableWriteXorExecute=0",
                is_gdb(debugger) ? "set environment" : "settings append target.env-vars"));
    }
    for (; words != dashes; words++)
        TRY(add(&arguments, "%s", *words));
    TRY(add(&arguments, "%s", is_gdb(debugger) ? "--args" : "--"));
    TRY(add(&arguments, "%s", text_string(&program)));
    return replace_process(&arguments, dashes + 2);
}
