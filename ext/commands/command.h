// A command is declared once. Registration in the debuggers, completion and help all come from here.
#pragma once

#include "session.h"

enum { MAX_OPTIONS = 20, MAX_EXAMPLES = 6 };

#define ANY_NUMBER SIZE_MAX

struct option {
    const char *name; // without its dash
    const char *help;
    const char *alias;
    const char *value_name; // NULL for a flag
    bool repeats;           // one option of a command can
};

struct invocation {
    const struct command *command;
    struct session *session;
    struct writer *out;
    VECTOR(const char *) operands;
    VECTOR(const char *) repeated;          // all values of the option that repeats
    const char *option_values[MAX_OPTIONS]; // by the option's place; "" for a flag, NULL if absent
    struct verdict *verdict;                // set in a section of triage, whose text is kept short
};

struct command {
    const char *name;
    const char *spelling; // as SOS's documents capitalise it
    const char *alias;
    bool needs_prefix; // its plain name would make the debuggers' own abbreviations ambiguous
    const char *operands;
    size_t min_operands;
    size_t max_operands;
    const char *summary;
    const char *description; // lines of at most 80 characters
    struct option options[MAX_OPTIONS + 1];
    const char *examples[MAX_EXAMPLES + 1];
    struct error *(*run)(struct invocation *call);
};

// In the order of the help. Ends with NULL.
extern const struct command *const commands[];

#define COMMAND(name) extern const struct command name##_command;
#include "commands/table.def"
#undef COMMAND

// By name or alias, in any letter case. Returns NULL for none.
const struct command *command_find(const char *name);
NEVER_NULL MUST_CHECK struct error *command_unknown_error(const char *name);

void command_usage(const struct command *command, struct text *usage);

// The debuggers match names exactly, so each registers all of these: name, alias, and their spellings.
enum { MAX_SPELLINGS = 4, MAX_NAME_SIZE = 32 };
size_t command_spellings(const struct command *command, char spellings[MAX_SPELLINGS][MAX_NAME_SIZE]);

// Whether `word` is -name or --name, in any letter case.
bool word_is_flag(const char *word, const char *name);

// Parses the words after the command's name, and runs it.
MUST_CHECK struct error *invocation_run(struct invocation *call, const char *const *words, size_t count);

// The runtime, stopped until the command ends. Parse all arguments and input before asking for it.
MUST_CHECK struct error *invocation_runtime(struct invocation *call, struct runtime **runtime);

void help_describe(const struct command *command, struct writer *out);

// The text of `clr help NAME`, for the debuggers' own help.
MUST_CHECK struct error *help_text(const struct command *command, struct text *text);
