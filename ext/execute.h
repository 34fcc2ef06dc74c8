// Runs a command in a session.
#pragma once

#include "session.h"

// These are also the CLI's exit statuses.
enum status { STATUS_COMPLETE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_PARTIAL = 3 };

// Zero-initialise it.
struct outcome {
    enum status status;
    bool was_interrupted;
    struct text message;
};

static inline bool outcome_failed(const struct outcome *outcome)
{
    return outcome->status == STATUS_FAILED || outcome->status == STATUS_USAGE;
}

// The reason for a failure, safe for a terminal, for the host to show.
const char *outcome_message(struct outcome *outcome);

void outcome_deinit(struct outcome *outcome);

// Consumes `error`.
void outcome_set_error(struct outcome *outcome, struct error *error);

// `words` begin with the command's name; with none, the help is shown. `json` acts as --json.
void execute_words(struct session *session, const char *const *words, size_t count, bool json,
                   struct outcome *outcome);
void execute_line(struct session *session, const char *line, bool json, struct outcome *outcome);

// The answer goes to `sink` in JSON, and not to the host.
void execute_line_into(struct session *session, const char *line, struct sink sink, struct outcome *outcome);
