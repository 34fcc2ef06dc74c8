// Says in a command's answer what damage to the dump, or the end of the process, has done to it.
#pragma once

#include "session.h"

// Says how much a truncated dump lacks, and makes the answer partial.
MUST_CHECK struct error *damage_warn_of_cut(struct writer *out, const struct target_info *info);

// Consumes `failure`, which may be NULL, and blames the cut in its place where that can be the cause.
MUST_CHECK struct error *damage_explain(const struct session *session, struct error *failure);

// Consumes `failure`, which may be NULL, and says in its place that a process which we hold is gone, if it
// is.
MUST_CHECK struct error *damage_check_still_there(struct target *target, struct error *failure);

// For the end of a command, which failed with `failure` unless that is NULL. Consumes it, and returns the
// failure to report. `trips` is what shrink_guard_trips gave before the command.
MUST_CHECK struct error *damage_report(struct session *session, unsigned trips, struct error *failure,
                                       struct writer *out);
