// What the commands that show an object take: an address or a static, and a path after it.
#pragma once

#include "commands/command.h"
#include "commands/value_view.h"

struct object_operand {
    struct runtime *runtime;
    struct value value;
    uint64_t interior; // how far into the object the given address was, if there was no path
};

// Reads the first operand. It stops the target, so parse the options first.
MUST_CHECK struct error *object_operand_read(struct invocation *call, struct object_operand *operand);

// It is all zeros if there is none. Only thread statics need it, and they say so.
MUST_CHECK struct error *current_thread_find(struct session *session, struct runtime *runtime,
                                             struct managed_thread *thread);

// From -start and -length, either of which may be NULL. `window` keeps what is not given.
MUST_CHECK struct error *window_parse(const char *start, const char *length, struct window *window);

// From -depth. Without it the depth is 1.
MUST_CHECK struct error *depth_parse(const char *word, unsigned *depth);
