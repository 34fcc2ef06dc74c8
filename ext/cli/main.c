#include "base/cleanup.h"
#include "cli/cli_host.h"
#include "cli/debuggers.h"
#include "cli/init_file.h"
#include "cli/installation.h"
#include "cli/man_page.h"
#include "cli/prompt.h"
#include "cli/shell_completion.h"
#include "cli/usage.h"
#include "commands/command.h"

#include <limits.h>
#include <stdio.h>

struct command_line {
    struct target_choice target;
    const char *debugger;
    bool json;
    char **rest; // what follows the target
};

static struct error *parse_pid(const char *word, pid_t *pid)
{
    char *end;
    long value = strtol(word, &end, 10);
    if (*end || value <= 0 || value > INT_MAX)
        return wrong_usage("a process id is a positive decimal number, not ", word);
    *pid = (pid_t)value;
    return NULL;
}

// A command in the target's place runs without one, as help does, unless a file has that name.
static bool is_command(const char *word)
{
    return command_find(word) && access(word, F_OK) != 0;
}

static bool looks_like_pid(const char *word)
{
    return *word && !word[strspn(word, "0123456789")] && access(word, F_OK) != 0;
}

static struct error *parse_up_to_target(char **words, struct session *session, struct command_line *line)
{
    for (; *words && !line->target.core && !line->target.pid && !is_command(*words); words++) {
        const char *word = *words;
        const struct file_option *option = find_file_option(word);
        const char *equals = strchr(word, '=');
        bool is_pid = is_pid_option(word);
        if ((is_pid || (option && !equals)) && !words[1])
            return wrong_usage("a value must follow ", word);
        if (is_pid)
            TRY(parse_pid(*++words, &line->target.pid));
        else if (option)
            TRY(option->add(session, equals ? equals + 1 : *++words));
        else if (word_is_flag(word, "json"))
            line->json = true;
        else if (word[0] == '-' && line->debugger)
            break; // the debugger's own, before a program
        else if (word[0] == '-')
            return wrong_usage("unknown option ", word);
        else if (!line->debugger && is_debugger_name(word))
            line->debugger = word;
        else if (looks_like_pid(word))
            return wrong_usage("there is no file of that name; for a process, write -p ", word);
        else
            line->target.core = word;
    }
    line->rest = words;
    return line->target.core || line->target.pid || *words ? NULL
                                                           : wrong_usage("give a core dump or -p PID", "");
}

static enum status run_command_options(struct session *session, char **words, bool json)
{
    for (char **word = words; *word; word++) {
        if (word_is_flag(*word, "json"))
            json = true;
        else if (!is_command_option(*word))
            return cli_fail(
                wrong_usage("quote each command after -c as one word; this is left over: ", *word));
        else if (!*++word)
            return cli_fail(wrong_usage("a command must follow ", "-c"));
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

static bool is_help_flag(const char *word)
{
    return word && (word_is_flag(word, "help") || word_is_flag(word, "h"));
}

// The program's own forms are no commands, so the usage is all that describes them.
static bool is_form(const char *word)
{
    return word && (strcmp(word, "init") == 0 || is_debugger_name(word));
}

static bool asks_about_form(char **words)
{
    return (is_form(words[0]) && is_help_flag(words[1])) ||
           (strcmp(words[0], "help") == 0 && is_form(words[1]));
}

static struct error *run_init(char **words, struct text *answer)
{
    bool is_debugger = words[0] && is_debugger_name(words[0]);
    if (is_debugger && words[1] && !words[2] && word_is_flag(words[1], "install"))
        return init_file_install(words[0], answer);
    if (is_debugger && words[1] && !words[2] && word_is_flag(words[1], "uninstall"))
        return init_file_uninstall(words[0], answer);
    if (!words[0] || words[1] || (!is_debugger && strcmp(words[0], "python") != 0))
        return wrong_usage("write 'clrlens init gdb|lldb [--install|--uninstall]' or 'clrlens init python'",
                           "");
    CLEANUP(text_deinit) struct text line = {0};
    TRY(is_debugger ? installation_init_line(words[0], &line) : installation_python_folder(&line));
    text_printf(answer, "%s\n", text_string(&line));
    return NULL;
}

// As other programs take it: `clrlens triage app.core`.
static const char *find_target(char **command_words)
{
    const struct command *command = command_find(*command_words);
    const char *next = command_words[1];
    if (!command || command->max_operands || !next)
        return NULL;
    return next[0] != '-' && access(next, F_OK) == 0 ? next : NULL;
}

static enum status run_on_target(char **words, struct session *session, struct command_line *line)
{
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
        return cli_fail(wrong_usage(find_file_option(*line->rest)->name, " goes before the target"));
    const char *late_target = line->target.core || line->target.pid ? NULL : find_target(line->rest);
    if (late_target)
        return cli_fail(wrong_usage("the target goes before the command: ", late_target));
    return is_command_option(*line->rest) ? run_command_options(session, line->rest, line->json)
                                          : run_words(session, line->rest, line->json);
}

static enum status run(char **words, struct session *session, struct command_line *line)
{
    CLEANUP(text_deinit) struct text answer = {0};
    struct error *error = NULL;
    if (!*words) {
        usage_append(&answer);
        fputs(text_string(&answer), stderr);
        return STATUS_USAGE;
    }
    if (is_help_flag(*words)) {
        usage_append(&answer);
        enum status status = cli_print(&answer, NULL);
        return status == STATUS_COMPLETE ? run_words(session, (char *[]){NULL}, false) : status;
    }
    if (asks_about_form(words))
        usage_append(&answer);
    else if (word_is_flag(*words, "version"))
        text_append(&answer, "clrlens " CLRLENS_VERSION "\n");
    else if (word_is_flag(*words, "man"))
        man_page_append(&answer);
    else if (word_is_flag(*words, "complete"))
        error = shell_complete(words + 1, &answer);
    else if (strcmp(*words, "init") == 0)
        error = run_init(words + 1, &answer);
    else
        return run_on_target(words, session, line);
    return cli_print(&answer, error);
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
