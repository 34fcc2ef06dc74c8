#include "completion.h"

#include "base/cleanup.h"
#include "commands/command.h"

#include <ctype.h>
#include <strings.h>

static struct error *offer(const char *typed, const char *prefix, const char *name, struct words *candidates)
{
    CLEANUP(text_deinit) struct text word = {0};
    text_printf(&word, "%s%s", prefix, name);
    if (strncasecmp(text_string(&word), typed, strlen(typed)) != 0)
        return text_error(&word);
    const char *kept = arena_string(&candidates->storage, text_string(&word));
    return kept ? vector_push(&candidates->all, kept) : error_no_memory();
}

struct error *complete_line(const char *line, struct words *candidates)
{
    CLEANUP(words_deinit) struct words words = {0};
    TRY(error_unless_fatal(words_split(line, &words)));
    bool is_new_word = !words.all.count || isspace((unsigned char)line[strlen(line) - 1]);
    size_t position = words.all.count - !is_new_word;
    const char *typed = is_new_word ? "" : words.all.items[position];
    const struct command *command = position ? command_find(words.all.items[0]) : NULL;

    if (!position || (position == 1 && command == &help_command)) {
        for (size_t i = 0; commands[i]; i++)
            TRY(offer(typed, "", commands[i]->name, candidates));
    } else if (command) {
        for (const struct option *option = command->options; option->name; option++)
            TRY(offer(typed, strncmp(typed, "--", 2) == 0 ? "--" : "-", option->name, candidates));
        TRY(offer(typed, "--", "json", candidates));
    }
    return NULL;
}
