// What the forms of dumppgo's answer share.
#pragma once

#include "commands/pgo_output.h"
#include "pgo/method_context.h"

#define NO_IL_OFFSET UINT32_MAX

// Fails only on a fatal error.
MUST_CHECK struct error *pgo_open_context(const struct pgo_report *report, const struct pgo_method *method,
                                          bool with_lines, struct method_context *context);

// Counts a row of a source in `shown`, unless the limit has been reached.
bool pgo_take_row(const struct pgo_report *report, uint64_t shown[SOURCE_COUNT], enum pgo_source source);

// The keys that say which method it is and where its profile is from. Text gets nothing.
void pgo_put_identity(struct writer *out, const struct pgo_method *method);

// "dynamic", "static, from Shop.dll" or "file, from a.txt and 2 more".
void pgo_source_append(const struct pgo_method *method, struct text *text);

void pgo_put_count(struct writer *out, const char *key, const char *label, struct flow_count count);

// Puts `calls` and `calls_is_minimum`. Text has a plus after a minimum.
void pgo_put_calls(struct writer *out, const char *label, struct flow_count calls);

// Puts `file` and `line`, and appends " [FILE @ LINE]" to `text`.
MUST_CHECK struct error *pgo_put_line(struct writer *out, const struct method_context *context,
                                      uint32_t start, uint32_t end, struct text *text);

// Into an open object.
MUST_CHECK struct error *pgo_put_site(const struct pgo_report *report, const struct method_context *context,
                                      struct pgo_site site);
