// A value as dumpobj shows it. What cannot be read becomes a warning.
#pragma once

#include "commands/value_output.h"

struct object_style {
    bool hides_fields;
    unsigned depth;       // from 1
    struct window window; // of the items
};

// The lines from Name to Array, and in JSON the value's own members with `mt`, `size` and `file`.
MUST_CHECK struct error *object_heading_put(struct value_printer *printer, const struct value_view *view);

// The same, then its text or number, its fields and its items.
MUST_CHECK struct error *object_put(struct value_printer *printer, struct value_view *view,
                                    const struct object_style *style);

// The path of the type's module, or the name of its assembly; NULL if neither can be read.
MUST_CHECK struct error *type_file_find(struct value_printer *printer, const struct exact_type *type,
                                        const char **file);

// Appends the name that SOS gives it, if it is loaded.
MUST_CHECK struct error *type_long_name_append(struct runtime *runtime, const struct exact_type *type,
                                               struct text *name);
