// A script's reads of objects. Unlike a command's results, what they give is used again by later calls, for
// as long as the session keeps the same runtime.
#pragma once

#include "session.h"

// Zero-initialise it, and set the first three members.
struct script_read {
    struct session *session;
    uint64_t runtime_number; // of the objects to go on from, or zero to begin anew; then it is set
    bool keeps_target;       // nothing else uses the session, so the next read need not stop it again
    struct runtime *runtime; // NULL if those objects are stale
    struct text notices;     // each ends with a NUL. The caller releases it.
    bool is_anew;
    unsigned trips;
    unsigned shortages;
};

MUST_CHECK struct error *script_read_begin(struct script_read *read);

// It must follow, whatever came of the beginning. Consumes `error`, and returns the one to report.
MUST_CHECK struct error *script_read_end(struct script_read *read, struct error *error);

// Appends the command's answer in JSON, also that of a failure. Fails only if there is no whole answer, or
// after Ctrl-C.
MUST_CHECK struct error *script_command(struct session *session, const char *line, struct text *answer);

// Appends to a text.
struct sink text_sink(struct text *text);
