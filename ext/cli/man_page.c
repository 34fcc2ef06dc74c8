#include "cli/man_page.h"

#include "base/cleanup.h"
#include "cli/usage.h"
#include "commands/command.h"

struct entry {
    const char *term;
    const char *meaning;
};

static const char description[] =
    "clrlens reads a .NET 10 or 11 process or core dump through the runtime's data contracts, so it needs no "
    ".NET where it runs. It has SOS's commands, and makes plain bt show managed frames in gdb and lldb.";

static const struct entry statuses[] = {
    {"0", "The answer is complete."},
    {"1", "The command failed."},
    {"2", "Wrong usage."},
    {"3", "The answer is partial. The warnings say why."},
    {NULL},
};

static const struct entry variables[] = {
    {"CLRLENS_CACHE", "The folder for downloads and unpacked dumps. By default $XDG_CACHE_HOME/clrlens, or "
                      "~/.cache/clrlens."},
    {"CLRLENS_DOTNET_ROOTS", "The .NET installations in which to look for a dump's files, separated by "
                             "colons. It replaces DOTNET_ROOT and the usual places."},
    {"NO_COLOR", "Unless it is empty, turns colour off."},
    {"XDG_STATE_HOME", "The prompt's history is in clrlens/history under it. By default ~/.local/state."},
    {NULL},
};

// So that what is copied from the page can be typed, and no line is taken for a request.
static void put_escaped(struct text *page, const char *string)
{
    for (; *string; string++) {
        if (*string == '.' && page->length && page->data[page->length - 1] == '\n')
            text_append(page, "\\&");
        const char *escape = *string == '\\'   ? "\\e"
                             : *string == '-'  ? "\\-"
                             : *string == '\'' ? "\\(aq"
                             : *string == '`'  ? "\\(ga"
                             : *string == '~'  ? "\\(ti"
                             : *string == '^'  ? "\\(ha"
                                               : NULL;
        if (escape)
            text_append(page, escape);
        else
            text_append_char(page, *string);
    }
}

// `requests` are lines of roff that come before it.
static void put_line(struct text *page, const char *requests, const char *line)
{
    text_append(page, requests);
    put_escaped(page, line);
    text_append_char(page, '\n');
}

PRINTF_LIKE(3) static void put_entry(struct text *page, const char *meaning, const char *term_format, ...)
{
    CLEANUP(text_deinit) struct text term = {0};
    va_list values;
    va_start(values, term_format);
    text_vprintf(&term, term_format, values);
    va_end(values);
    page->failed |= term.failed;
    put_line(page, ".TP\n.B\n", text_string(&term));
    put_line(page, "", meaning);
}

static void put_entries(struct text *page, const char *title, const struct entry *entry)
{
    put_line(page, ".SH ", title);
    for (; entry->term; entry++)
        put_entry(page, entry->meaning, "%s", entry->term);
}

static void put_command(struct text *page, const struct command *command)
{
    CLEANUP(text_deinit) struct text line = {0};
    text_printf(&line, "%s%s%s", command->name, command->alias ? ", " : "",
                command->alias ? command->alias : "");
    put_line(page, ".SS ", text_string(&line));
    line.length = 0;
    command_usage(command, &line);
    put_line(page, ".B\n", text_string(&line));
    line.length = 0;
    text_printf(&line, "%s.\n%s", command->summary, command->description);
    put_line(page, ".PP\n", text_string(&line));
    page->failed |= line.failed;
    for (const struct option *option = command->options; option->name; option++)
        put_entry(page, option->help, "-%s%s%s%s%s", option->name, option->alias ? ", -" : "",
                  option->alias ? option->alias : "", option->value_name ? " " : "",
                  option->value_name ? option->value_name : "");
    text_append(page, ".PP\nExamples:\n.RS\n.EX\n");
    for (const char *const *example = command->examples; *example; example++)
        put_line(page, "", *example);
    text_append(page, ".EE\n.RE\n");
}

void man_page_append(struct text *page)
{
    text_append(page, ".TH CLRLENS 1 \"\" \"clrlens " CLRLENS_VERSION "\"\n.nh\n.ad l\n");
    put_line(page, ".SH NAME\n", "clrlens - inspect a .NET process or core dump, alone or in gdb and lldb");
    text_append(page, ".SH SYNOPSIS\n");
    for (const struct usage_form *form = usage_forms; form->words; form++)
        put_entry(page, form->help, "clrlens %s", form->words);
    put_line(page, ".SH DESCRIPTION\n", description);
    put_line(page, ".PP\n", "TARGET is a core dump, or -p PID. A process is paused only while it is read.");
    put_line(page, ".SH OPTIONS\n", "These go before the target, and say where to look for its files.");
    for (const struct file_option *option = file_options; option->name; option++)
        put_entry(page, option->help, "%s %s", option->name, option->value_name);
    put_line(page, ".SH COMMANDS\n",
             "In a debugger a command is 'clr NAME', or just NAME. With --json it prints one JSON object on "
             "one line. An address is hexadecimal, with or without 0x, or an expression like $pc.");
    for (size_t i = 0; commands[i]; i++)
        put_command(page, commands[i]);
    put_entries(page, "EXIT STATUS", statuses);
    put_entries(page, "ENVIRONMENT", variables);
    text_append(page, ".SH SEE ALSO\n.BR gdb (1),\n.BR lldb (1)\n");
}
