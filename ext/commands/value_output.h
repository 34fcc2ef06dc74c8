// Values with what is inside them, to some depth. What cannot be read becomes a warning.
#pragma once

#include "commands/value_view.h"

enum { MAX_VALUE_DEPTH = 32 };

// Zero-initialise the rest.
struct value_printer {
    struct runtime *runtime;
    struct writer *out;
    int indent; // of text
    unsigned level;
    uint64_t inner_count; // of the values that have been shown below the first level
    struct map shown;     // objects, with how deep each was shown
};

void value_printer_deinit(struct value_printer *printer);

// An indented line of the text form.
PRINTF_LIKE(2) void printer_line(const struct value_printer *printer, const char *format, ...);

// For a value whose own line has been written: its members in JSON, and then its fields or items. Each
// reference takes one from `depth`. Structs take none, but with none left they have no lines of text.
MUST_CHECK struct error *value_put(struct value_printer *printer, struct value_view *view, unsigned depth);

// Writes the item's lines of text, and its value. Its JSON object is open, and has its index.
typedef struct error *item_printer(void *context, const char *index, struct value_view *view);

struct item_style {
    struct window window;
    unsigned depth;
    item_printer *print; // optional
    void *context;
};

// `items` and `cut`.
MUST_CHECK struct error *items_put(struct value_printer *printer, struct value_view *view,
                                   const struct item_style *style);

// `name` and `source_name`, in JSON alone.
void member_names_put(struct writer *out, const struct member *member);

// Notes an object that the caller shows in full, so that what leads back to it says so.
MUST_CHECK struct error *value_printer_note(struct value_printer *printer, uint64_t object);
