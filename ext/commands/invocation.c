#include "base/cleanup.h"
#include "commands/command.h"

static const struct option *find_option(const struct command *command, const char *word)
{
    for (const struct option *option = command->options; option->name; option++) {
        if (word_is_flag(word, option->name) || (option->alias && word_is_flag(word, option->alias)))
            return option;
    }
    return NULL;
}

static struct error *usage_error(const struct command *command, const char *problem, const char *word)
{
    CLEANUP(text_deinit) struct text usage = {0};
    command_usage(command, &usage);
    return error_new(ERROR_USAGE, "%s%s. Usage: %s", problem, word, text_string(&usage));
}

static struct error *parse_arguments(const char *const *words, size_t count, struct invocation *call)
{
    const struct command *command = call->command;
    for (size_t i = 0; i < count; i++) {
        if (words[i][0] != '-' || !words[i][1]) {
            if (call->operands.count == command->max_operands)
                return usage_error(command, "unexpected argument ", words[i]);
            TRY(vector_push(&call->operands, words[i]));
        } else if (!word_is_flag(words[i], "json")) {
            const struct option *option = find_option(command, words[i]);
            if (!option)
                return usage_error(command, "unknown option ", words[i]);
            if (option->value_name && i + 1 == count)
                return usage_error(command, "a value must follow ", words[i]);
            call->option_values[option - command->options] = option->value_name ? words[++i] : "";
            if (option->repeats)
                TRY(vector_push(&call->repeated, words[i]));
        }
    }
    return call->operands.count < command->min_operands ? usage_error(command, "an argument is missing", "")
                                                        : NULL;
}

struct error *invocation_run(struct invocation *call, const char *const *words, size_t count)
{
    struct error *error = parse_arguments(words, count, call);
    if (!error)
        error = call->command->run(call);
    vector_deinit(&call->operands);
    vector_deinit(&call->repeated);
    return error;
}

struct error *invocation_runtime(struct invocation *call, struct runtime **runtime)
{
    TRY(session_runtime(call->session, runtime));
    // A pager or a full pipe must not keep the process frozen.
    call->out->deferred = target_is_held_by_us((*runtime)->target);
    return NULL;
}
