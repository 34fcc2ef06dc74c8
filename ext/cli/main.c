#include "base/cleanup.h"
#include "cli/cli_host.h"
#include "cli/debuggers.h"
#include "cli/prompt.h"
#include "commands/command.h"
#include "files/symbol_servers.h"

#include <limits.h>
#include <stdio.h>

static const char usage[] =
    "Usage: clrlens [FILES]... TARGET COMMAND [ARGS]          run one command\n"
    "       clrlens [FILES]... TARGET -c COMMAND...           run several; stops at a failure\n"
    "       clrlens [FILES]... TARGET                         a prompt, or commands from standard input\n"
    "       clrlens [FILES]... gdb|lldb TARGET [ARGS]         open that debugger, with clrlens loaded\n"
    "       clrlens [FILES]... gdb|lldb [ARGS] -- PROGRAM [ARGS]   the same, ready to run a program\n"
    "       clrlens ps                                        list the .NET processes\n"
    "       clrlens init gdb|lldb                             print the line that loads the extension\n"
    "       clrlens help [COMMAND]\n"
    "\n"
    "TARGET is a core dump, or -p PID. FILES says where to look for the files that it needs:\n"
    "  --search DIR             a folder\n"
    "  --symbol-server URL|ms   a symbol server, or Microsoft's\n"
    "  --debuginfod URL         a debuginfod server\n"
    "Exit status: 0 complete, 1 failed, 2 wrong usage, 3 partial.\n"
    "\n";

struct command_line {
    struct target_choice target;
    const char *debugger;
    bool json;
    char **rest; // what follows the target
};

static struct error *usage_error(const char *problem, const char *word)
{
    return error_new(ERROR_USAGE, "%s%s. See 'clrlens --help'", problem, word);
}

static struct error *parse_pid(const char *word, pid_t *pid)
{
    char *end;
    long value = strtol(word, &end, 10);
    if (*end || value <= 0 || value > INT_MAX)
        return usage_error("a process id is a positive decimal number, not ", word);
    *pid = (pid_t)value;
    return NULL;
}

// A command in the target's place runs without one, as help does, unless a file has that name.
static bool is_command(const char *word)
{
    return command_find(word) && access(word, F_OK) != 0;
}

static struct error *add_symbol_server(struct session *session, const char *url)
{
    return symbol_servers_add(&session->search, SERVER_SYMBOLS,
                              strcmp(url, "ms") == 0 ? MICROSOFT_SYMBOL_SERVER : url,
                              DEFAULT_SERVER_MILLISECONDS);
}

static struct error *add_debuginfod(struct session *session, const char *url)
{
    return symbol_servers_add(&session->search, SERVER_DEBUGINFOD, url, DEFAULT_SERVER_MILLISECONDS);
}

static const struct file_option {
    const char *name;
    struct error *(*add)(struct session *session, const char *value);
} file_options[] = {
    {"--search", session_add_search_directory},
    {"--symbol-server", add_symbol_server},
    {"--debuginfod", add_debuginfod},
};

// Takes NAME and NAME=VALUE.
static const struct file_option *find_file_option(const char *word)
{
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(file_options); i++) {
        if (strlen(file_options[i].name) == length && strncmp(word, file_options[i].name, length) == 0)
            return &file_options[i];
    }
    return NULL;
}

static struct error *parse_up_to_target(char **words, struct session *session, struct command_line *line)
{
    for (; *words && !line->target.core && !line->target.pid && !is_command(*words); words++) {
        const char *word = *words;
        const struct file_option *option = find_file_option(word);
        const char *equals = strchr(word, '=');
        bool is_pid = strcmp(word, "-p") == 0 || strcmp(word, "--pid") == 0;
        if ((is_pid || (option && !equals)) && !words[1])
            return usage_error("a value must follow ", word);
        if (is_pid)
            TRY(parse_pid(*++words, &line->target.pid));
        else if (option)
            TRY(option->add(session, equals ? equals + 1 : *++words));
        else if (word_is_flag(word, "json"))
            line->json = true;
        else if (word[0] == '-' && line->debugger)
            break; // the debugger's own, before a program
        else if (word[0] == '-')
            return usage_error("unknown option ", word);
        else if (!line->debugger && is_debugger_name(word))
            line->debugger = word;
        else
            line->target.core = word;
    }
    line->rest = words;
    return line->target.core || line->target.pid || *words ? NULL
                                                           : usage_error("give a core dump or -p PID", "");
}

static bool is_command_option(const char *word)
{
    return strcmp(word, "-c") == 0 || strcmp(word, "--command") == 0;
}

static enum status run_command_options(struct session *session, char **words, bool json)
{
    for (char **word = words; *word; word++) {
        if (word_is_flag(*word, "json"))
            json = true;
        else if (!is_command_option(*word))
            return cli_fail(
                usage_error("quote each command after -c as one word; this is left over: ", *word));
        else if (!*++word)
            return cli_fail(usage_error("a command must follow ", "-c"));
    }
    enum status overall = STATUS_COMPLETE;
    for (char **word = words; *word; word++) {
        if (is_command_option(*word) && !script_step(session, *++word, json, &overall))
            break;
    }
    return overall;
}

static enum status run_words(struct session *session, char **words, bool json)
{
    size_t count = 0;
    while (words[count])
        count++;
    struct outcome outcome = {0};
    execute_words(session, (const char *const *)words, count, json, &outcome);
    return cli_report(&outcome);
}

static enum status run_init(char **words)
{
    if (!words[0] || words[1] || !is_debugger_name(words[0]))
        return cli_fail(usage_error("write 'clrlens init gdb' or 'clrlens init lldb'", ""));
    struct error *error = debugger_print_init_line(words[0]);
    return error ? cli_fail(error) : STATUS_COMPLETE;
}

static enum status run(char **words, struct session *session, struct command_line *line)
{
    if (!*words || word_is_flag(*words, "help") || word_is_flag(*words, "h")) {
        fputs(usage, *words ? stdout : stderr);
        fflush(stdout);
        return *words ? run_words(session, (char *[]){NULL}, false) : STATUS_USAGE;
    }
    if (word_is_flag(*words, "version")) {
        puts("clrlens " CLRLENS_VERSION);
        return STATUS_COMPLETE;
    }
    if (strcmp(*words, "init") == 0)
        return run_init(words + 1);
    struct error *error = parse_up_to_target(words, session, line);
    if (error)
        return cli_fail(error);
    if (line->debugger && !line->target.core && !line->target.pid)
        return cli_fail(debugger_launch_program(line->debugger, session, line->rest));
    if (line->debugger)
        return cli_fail(debugger_launch(line->debugger, session, &line->target,
                                        line->rest + (*line->rest && strcmp(*line->rest, "--") == 0)));
    for (; *line->rest && word_is_flag(*line->rest, "json"); line->rest++)
        line->json = true;
    if (!*line->rest)
        return prompt_run(session, line->json);
    if (find_file_option(*line->rest))
        return cli_fail(usage_error(find_file_option(*line->rest)->name, " goes before the target"));
    return is_command_option(*line->rest) ? run_command_options(session, line->rest, line->json)
                                          : run_words(session, line->rest, line->json);
}

int main(int argc, char **argv)
{
    struct command_line line = {0};
    struct session *session = cli_session_create(&line.target);
    if (!session || argc < 1)
        return cli_fail(error_no_memory());
    enum status status = run(argv + 1, session, &line);
    session_destroy(session);
    return status;
}
