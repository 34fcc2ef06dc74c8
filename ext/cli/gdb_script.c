#include "cli/gdb_script.h"

#include "base/cleanup.h"

#include <string.h>

enum body { BODY_NONE, BODY_COMMANDS, BODY_TEXT, BODY_CODE, BODY_PROMPT };

// gdb takes any beginning of a name that is not ambiguous.
static const struct {
    const char *name;
    const char *shortest;
    enum body body;
} openers[] = {
    {"if", "if", BODY_COMMANDS},
    {"while", "while", BODY_COMMANDS},
    {"define", "define", BODY_COMMANDS},
    {"commands", "comm", BODY_COMMANDS},
    {"while-stepping", "while-", BODY_COMMANDS},
    {"stepping", "stepp", BODY_COMMANDS},
    {"ws", "ws", BODY_COMMANDS},
    {"document", "doc", BODY_TEXT},
    {"python", "python", BODY_CODE},
    {"py", "py", BODY_CODE},
    {"guile", "guile", BODY_CODE},
    {"gu", "gu", BODY_CODE},
    {"compile", "compi", BODY_CODE},
    {"expression", "expr", BODY_CODE},
    {"python-interactive", "python-", BODY_PROMPT},
    {"pi", "pi", BODY_PROMPT},
};

void gdb_script_deinit(struct gdb_script *script)
{
    text_deinit(&script->command);
}

static enum body body_of(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        if (length >= strlen(openers[i].shortest) && strncmp(word, openers[i].name, length) == 0)
            return openers[i].body;
    }
    return BODY_NONE;
}

static void take_command(struct gdb_script *script, const char *command)
{
    command += strspn(command, " \t");
    size_t length = strcspn(command, " \t(!*&\"'");
    bool is_alone = !command[length + strspn(command + length, " \t")];
    if (is_alone && length == strlen("end") && strncmp(command, "end", length) == 0) {
        script->depth -= script->depth != 0;
        script->is_verbatim = false;
        return;
    }
    enum body body = script->is_verbatim ? BODY_NONE : body_of(command, length);
    // Code that follows on the same line is all of it.
    if (body == BODY_COMMANDS || body == BODY_TEXT || (body == BODY_CODE && is_alone)) {
        script->depth++;
        script->is_verbatim = body != BODY_COMMANDS;
    }
    script->is_taken_over |= body == BODY_PROMPT && is_alone && !script->depth;
}

void gdb_script_take(struct gdb_script *script, const char *line, size_t length)
{
    script->is_continued = length && line[length - 1] == '\\';
    text_append_bytes(&script->command, line, length - script->is_continued);
    if (script->is_continued)
        return;
    take_command(script, text_string(&script->command));
    script->command.length = 0;
}

bool gdb_script_is_at_top(const struct gdb_script *script)
{
    return !script->depth && !script->is_continued && !script->is_taken_over;
}
