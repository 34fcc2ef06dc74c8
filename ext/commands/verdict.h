// What the commands tell `triage` when they run as its sections.
#pragma once

#include "commands/command.h"

// Zero-initialise it.
struct verdict {
    const char *kind; // of the first crash or finding, or NULL
    bool is_proved;
    bool is_from_outside; // a signal, which a hang may explain
    struct text summary;
    struct text signature;
    struct text next; // commands, each with a newline after it
};

void verdict_deinit(struct verdict *verdict);

// `signature`, and its hash as `bucket`. Both are null for NULL.
MUST_CHECK struct error *signature_put(struct writer *out, struct text *signature);

// The array `next`, from commands that each have a newline after them. Consumes the text's contents.
MUST_CHECK struct error *next_commands_put(const struct invocation *call, struct text *lines);
