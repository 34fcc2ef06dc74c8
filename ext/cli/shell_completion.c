#include "cli/shell_completion.h"

#include "base/cleanup.h"
#include "cli/installation.h"
#include "cli/usage.h"
#include "commands/command.h"
#include "completion.h"
#include "contracts/process_list.h"

#include <ctype.h>
#include <stdio.h>

struct request {
    char *const *next; // of the finished words
    char *const *end;
    const char *typed;
    struct text *answer;
    const char *paths;
};

static const char *take(struct request *request)
{
    return request->next < request->end ? *request->next++ : NULL;
}

static void offer(struct request *request, const char *word)
{
    if (strncmp(word, request->typed, strlen(request->typed)) == 0)
        text_printf(request->answer, "%s\n", word);
}

// By how the usage spells it: FILE and DIR are paths, and a word in lower case stands for itself.
static void offer_value(struct request *request, const char *form)
{
    if (strstr(form, "FILE") || strstr(form, "CORE") || strstr(form, "DATA"))
        request->paths = "files";
    else if (strstr(form, "DIR"))
        request->paths = "folders";
    for (size_t length; *form; form += length + (form[length] != '\0')) {
        length = strcspn(form, " []|");
        char word[MAX_NAME_SIZE];
        snprintf(word, sizeof word, "%.*s", (int)length, form);
        if (islower((unsigned char)word[0]))
            offer(request, word);
    }
}

static struct error *offer_processes(struct request *request)
{
    CLEANUP(process_list_deinit) struct process_list list = {0};
    TRY(process_list_read(&list));
    vector_foreach (process, &list.all) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", process->pid);
        offer(request, pid);
    }
    return NULL;
}

// What the prompt would offer after `command`, which may be NULL.
static struct error *offer_as_prompt(struct request *request, const struct command *command)
{
    CLEANUP(text_deinit) struct text line = {0};
    CLEANUP(words_deinit) struct words candidates = {0};
    text_printf(&line, "%s %s", command ? command->name : "", request->typed);
    if (!strpbrk(request->typed, " \t"))
        TRY(complete_line(text_string(&line), &candidates));
    vector_foreach (candidate, &candidates.all)
        text_printf(request->answer, "%s\n", *candidate);
    return text_error(&line);
}

static struct error *complete_arguments(struct request *request, const struct command *command)
{
    bool is_first = request->next == request->end;
    for (const struct option *option = command->options; option->name && !is_first; option++) {
        const char *last = request->end[-1];
        if (option->value_name &&
            (word_is_flag(last, option->name) || (option->alias && word_is_flag(last, option->alias)))) {
            offer_value(request, option->value_name);
            return NULL;
        }
    }
    if (request->typed[0] == '-' || !command->operands || command == &help_command)
        return offer_as_prompt(request, command);
    offer_value(request, command->operands);
    return NULL;
}

static struct error *complete_after_target(struct request *request)
{
    bool has_command_option = false;
    for (const char *word; (word = take(request));) {
        if (is_command_option(word)) {
            has_command_option = true;
            if (!take(request))
                return offer_as_prompt(request, NULL);
        } else if (!word_is_flag(word, "json")) {
            return command_find(word) ? complete_arguments(request, command_find(word)) : NULL;
        }
    }
    if (request->typed[0] != '-' && !has_command_option)
        return offer_as_prompt(request, NULL);
    offer(request, "-c");
    offer(request, "--json");
    return NULL;
}

static void complete_init(struct request *request)
{
    const char *subject = take(request);
    if (!subject) {
        offer_value(request, "gdb|lldb|python");
    } else if (is_debugger_name(subject) && !take(request)) {
        offer(request, "--install");
        offer(request, "--uninstall");
    }
}

static void offer_target(struct request *request, bool is_first, bool has_debugger)
{
    if (request->typed[0] != '-') {
        offer_value(request, has_debugger ? "CORE" : "CORE|gdb|lldb|help|ps");
        if (is_first)
            offer(request, "init");
        return;
    }
    offer(request, "-p");
    for (const struct file_option *option = file_options; option->name; option++)
        offer(request, option->name);
    if (is_first) {
        offer(request, "--help");
        offer(request, "--man");
        offer(request, "--version");
    }
}

static struct error *complete_from_start(struct request *request)
{
    bool is_first = request->next == request->end;
    bool has_debugger = false;
    if (!is_first && strcmp(*request->next, "init") == 0) {
        request->next++;
        complete_init(request);
        return NULL;
    }
    for (const char *word; (word = take(request));) {
        const struct file_option *option = find_file_option(word);
        if (option && !strchr(word, '=') && !take(request)) {
            offer_value(request, option->value_name);
            return NULL;
        }
        if (option || word_is_flag(word, "json"))
            continue;
        if (!has_debugger && is_debugger_name(word)) {
            has_debugger = true;
            continue;
        }
        if (is_pid_option(word) && !take(request))
            return offer_processes(request);
        if (has_debugger) {
            request->paths = "files";
            return NULL;
        }
        return command_find(word) && access(word, F_OK) != 0 ? complete_arguments(request, command_find(word))
                                                             : complete_after_target(request);
    }
    offer_target(request, is_first, has_debugger);
    return NULL;
}

struct error *shell_complete(char *const *words, struct text *answer)
{
    struct request request = {.next = words, .end = words, .answer = answer, .paths = "none"};
    while (request.end[0] && request.end[1])
        request.end++;
    request.typed = *request.end ? *request.end + strspn(*request.end, "'\"") : "";
    TRY(complete_from_start(&request));
    text_printf(answer, "%s\n", request.paths);
    return NULL;
}
