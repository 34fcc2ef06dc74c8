#include "commands/command.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands/table.def"
#undef COMMAND
    NULL,
};

const struct command *command_find(const char *name)
{
    for (size_t i = 0; commands[i]; i++) {
        if (strcasecmp(name, commands[i]->name) == 0 ||
            (commands[i]->alias && strcasecmp(name, commands[i]->alias) == 0))
            return commands[i];
    }
    return NULL;
}

struct error *command_unknown_error(const char *name)
{
    return error_new(ERROR_USAGE,
                     "there is no command '%s'. 'clr help' lists them (in a shell: clrlens help)", name);
}

void command_usage(const struct command *command, struct text *usage)
{
    text_append(usage, command->name);
    for (const struct option *option = command->options; option->name; option++)
        text_printf(usage, " [-%s%s%s]", option->name, option->value_name ? " " : "",
                    option->value_name ? option->value_name : "");
    text_append(usage, " [--json]");
    if (command->operands)
        text_printf(usage, " %s", command->operands);
}

size_t command_spellings(const struct command *command, char spellings[MAX_SPELLINGS][MAX_NAME_SIZE])
{
    char capitals[MAX_NAME_SIZE] = {0};
    for (size_t i = 0; command->name[i] && i + 1 < sizeof capitals; i++)
        capitals[i] = (char)toupper(command->name[i]);
    bool is_new = command->spelling && strcmp(command->spelling, capitals) != 0;
    const char *all[MAX_SPELLINGS] = {command->name, command->alias, is_new ? command->spelling : NULL,
                                      capitals};
    size_t count = 0;
    for (size_t i = 0; i < MAX_SPELLINGS && !command->needs_prefix; i++) {
        if (all[i])
            snprintf(spellings[count++], MAX_NAME_SIZE, "%s", all[i]);
    }
    return count;
}

bool word_is_flag(const char *word, const char *name)
{
    return word[0] == '-' && strcasecmp(word + 1 + (word[1] == '-'), name) == 0;
}
