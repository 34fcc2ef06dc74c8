// One value, read and made ready to be shown. What cannot be read becomes a warning, so these fail only on
// fatal errors.
#pragma once

#include "heap/characters.h"
#include "heap/collection.h"
#include "heap/scalar_text.h"
#include "output/writer.h"

// Which of a collection's items, or of a string's characters.
struct window {
    uint64_t start;
    uint64_t length;
};

// How much is shown of a value inside another.
enum { INNER_ITEMS = 100, INNER_CHARACTERS = 200 };

// Zero-initialise it.
struct value_view {
    struct runtime *runtime;
    struct writer *out;
    enum { VIEW_READ, VIEW_UNREADABLE, VIEW_UNALLOCATED } state;
    struct value stored;
    struct value value; // the same, but for a Nullable inside another value
    enum scalar_kind scalar;
    struct text scalar_text;
    bool has_characters;
    uint64_t first_character;
    struct characters characters;
    struct collection collection;
};

#define VALUE_VIEW(name, of_runtime, of_out)                                                                 \
    CLEANUP(value_view_deinit) struct value_view name = {.runtime = (of_runtime), .out = (of_out)}

void value_view_deinit(struct value_view *view);

MUST_CHECK struct error *value_view_open(struct value_view *view, const struct value *value,
                                         struct window characters);

// For a value inside another. Consumes `failure`, which is that of finding the place.
MUST_CHECK struct error *value_view_open_place(struct value_view *view, const struct place *place,
                                               struct error *failure);

// Whether it is shown by its fields or items, as opposed to in a word.
bool value_view_has_parts(const struct value_view *view);

// In JSON alone: `kind`, `type`, `address`, `value` and what else there is but for fields and items.
void value_view_put(const struct value_view *view);

// One line: 5, "text", {X = 1, Y = 2}, or an object's type. `with_address` puts an object's address first.
MUST_CHECK struct error *value_view_append(const struct value_view *view, bool with_address,
                                           struct text *text);
