// The writers behind profile_formats.h, and what they share.
#pragma once

#include "base/text.h"
#include "profile/call_order.h"

MUST_CHECK struct error *profile_write_pprof(const struct profile *profile, struct text *bytes);
MUST_CHECK struct error *profile_write_flame_graph(const struct profile *profile, struct text *bytes);

// "Name [Tier]", passed through one of escape.h.
void profile_append_label(struct text *text, const struct profile_function *function,
                          void (*escape)(struct text *text, const char *string));

// One line, not escaped: the process, the event, the period, the duration, and samples kept and dropped.
void profile_append_summary(struct text *text, const struct profile *profile);

const char *profile_event_name(const struct profile *profile);
