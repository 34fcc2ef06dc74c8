#include "cli/usage.h"

#include "files/symbol_servers.h"

enum { FORM_WIDTH = 30, OPTION_WIDTH = 24 };

const struct usage_form usage_forms[] = {
    {"TARGET COMMAND [ARGS]", "run one command"},
    {"TARGET -c COMMAND...", "run several; stops at a failure"},
    {"TARGET", "a prompt, or read standard input"},
    {"gdb|lldb TARGET [ARGS]", "open that debugger, with clrlens"},
    {"gdb|lldb [ARGS] -- PROGRAM...", "the same, ready to run a program"},
    {"ps", "list the .NET processes"},
    {"init gdb|lldb", "print the line that loads clrlens"},
    {"init gdb|lldb --install", "add that line to your init file"},
    {"init gdb|lldb --uninstall", "take it out again"},
    {"init python", "print the folder for sys.path"},
    {"help [COMMAND]", "list the commands, or explain one"},
    {"--help | --version | --man", "print help, version or man page"},
    {NULL},
};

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

const struct file_option file_options[] = {
    {"--search", "DIR", "in a folder", session_add_search_directory},
    {"--symbol-server", "URL|ms", "on a symbol server, or on Microsoft's", add_symbol_server},
    {"--debuginfod", "URL", "on a debuginfod server", add_debuginfod},
    {NULL},
};

const struct file_option *find_file_option(const char *word)
{
    size_t length = strcspn(word, "=");
    for (const struct file_option *option = file_options; option->name; option++) {
        if (strlen(option->name) == length && strncmp(word, option->name, length) == 0)
            return option;
    }
    return NULL;
}

bool is_pid_option(const char *word)
{
    return strcmp(word, "-p") == 0 || strcmp(word, "--pid") == 0;
}

bool is_command_option(const char *word)
{
    return strcmp(word, "-c") == 0 || strcmp(word, "--command") == 0;
}

void usage_append(struct text *text)
{
    for (const struct usage_form *form = usage_forms; form->words; form++)
        text_printf(text, "%-6s clrlens %-*s %s\n", form == usage_forms ? "Usage:" : "", FORM_WIDTH,
                    form->words, form->help);
    text_append(text, "\nTARGET is a core dump, or -p PID. Options before it say where its files are:\n");
    for (const struct file_option *option = file_options; option->name; option++)
        text_printf(text, "  %s %-*s %s\n", option->name, OPTION_WIDTH - 1 - (int)strlen(option->name),
                    option->value_name, option->help);
    text_append(text, "Exit status: 0 complete, 1 failed, 2 wrong usage, 3 partial.\n\n");
}

struct error *wrong_usage(const char *problem, const char *word)
{
    return error_new(ERROR_USAGE, "%s%s. See 'clrlens --help'", problem, word);
}
