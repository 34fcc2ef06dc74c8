#include "base/cleanup.h"
#include "commands/command.h"

#include <stdio.h>

static void put_aliases(struct writer *out, const char *prefix, const char *alias)
{
    char name[MAX_NAME_SIZE];
    out_begin_array(out, "aliases");
    if (alias) {
        snprintf(name, sizeof name, "%s%s", prefix, alias);
        out_string(out, NULL, NULL, name);
    }
    out_end(out);
}

static void put_option(struct writer *out, const struct option *option)
{
    CLEANUP(text_deinit) struct text form = {0};
    text_printf(&form, "-%s", option->name);
    out_begin_object(out, NULL);
    out_string(out, "name", NULL, text_string(&form));
    put_aliases(out, "-", option->alias);
    out_string(out, "value", NULL, option->value_name);
    out_string(out, "help", NULL, option->help);
    out_end(out);
    if (option->alias)
        text_printf(&form, ", -%s", option->alias);
    if (option->value_name)
        text_printf(&form, " %s", option->value_name);
    out_line(out, "  %-17s %s", text_string(&form), option->help);
}

static void put_command(const struct command *command, struct writer *out)
{
    CLEANUP(text_deinit) struct text usage = {0};
    command_usage(command, &usage);
    out_begin_object(out, NULL);
    out_string(out, "name", NULL, command->name);
    put_aliases(out, "", command->alias);
    out_bool(out, "needs_prefix", NULL, command->needs_prefix);
    out_string(out, "summary", NULL, command->summary);
    out_string(out, "usage", NULL, text_string(&usage));
    out_string(out, "description", NULL, command->description);
    out_line(out, "%s.", command->summary);
    out_line(out, "Usage: %s", text_string(&usage));
    out_blank_line(out);
    for (const char *line = command->description; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        out_line(out, "%.*s", length, line);
        line += length;
    }
    out_blank_line(out);
    out_begin_array(out, "options");
    for (const struct option *option = command->options; option->name; option++)
        put_option(out, option);
    put_option(out, &(struct option){.name = "-json", .help = "print one JSON object on one line"});
    out_end(out);
    out_blank_line(out);
    out_line(out, "Examples:");
    out_begin_array(out, "examples");
    for (const char *const *example = command->examples; *example; example++) {
        out_string(out, NULL, NULL, *example);
        out_line(out, "  %s", *example);
    }
    out_end(out);
    out_end(out);
}

void help_describe(const struct command *command, struct writer *out)
{
    out_begin_array(out, "commands");
    put_command(command, out);
    out_end(out);
}

static struct error *append_to_text(void *text, enum stream stream, const char *bytes, size_t size)
{
    (void)stream;
    text_append_bytes(text, bytes, size);
    return text_error(text);
}

struct error *help_text(const struct command *command, struct text *text)
{
    struct writer out;
    writer_init(&out, (struct sink){append_to_text, text}, false, NULL);
    help_describe(command, &out);
    return writer_finish(&out, NULL);
}

static struct error *run_help(struct invocation *call)
{
    struct writer *out = call->out;
    if (call->operands.count) {
        const struct command *command = command_find(call->operands.items[0]);
        if (!command)
            return command_unknown_error(call->operands.items[0]);
        help_describe(command, out);
        return NULL;
    }
    out_line(out, "Commands (in a debugger, 'clr NAME' or just NAME):");
    out_begin_array(out, "commands");
    for (size_t i = 0; commands[i]; i++) {
        if (out->json)
            put_command(commands[i], out);
        out_line(out, "  %-12s %s", commands[i]->name, commands[i]->summary);
    }
    out_end(out);
    out_blank_line(out);
    out_line(out, "'help NAME' (in a debugger, 'clr help NAME') has options and examples. Every command");
    out_line(out, "takes --json. An address is hexadecimal, with or without 0x, or an expression like $pc.");
    return NULL;
}

const struct command help_command = {
    .name = "help",
    .alias = "soshelp",
    .operands = "[COMMAND]",
    .max_operands = 1,
    .summary = "List the commands, or explain one",
    .description = "With a command's name, shows its options and examples.",
    .examples = {"help", "help ip2md"},
    .run = run_help,
};
