// Names that differ only in their counters, which are runs of digits and GUIDs.
#pragma once

#include "base/text.h"

struct name_pattern {
    const char *first; // the first name that it was given, which must outlast it
    uint64_t varying;  // a bit for each counter in which the names differ; late ones share the last
};

// The same for all names of one pattern.
uint64_t name_pattern_hash(const char *name);

// Returns false, and changes nothing, for a name of another pattern.
bool name_pattern_add(struct name_pattern *pattern, const char *name);

// Appends the names' common form, with # where they differ: "Regex#_Scan".
void name_pattern_append(const struct name_pattern *pattern, struct text *text);
