// The text of a string or a StringBuilder, exactly: it can hold NULs and halves of surrogate pairs.
#pragma once

#include "heap/value.h"

// Zero-initialise it.
struct characters {
    VECTOR(uint16_t) units; // the part that was asked for
    uint64_t length;        // of the whole
};

void characters_deinit(struct characters *characters);

bool value_has_characters(const struct value *value);

// Reads at most `count` from `start` on.
MUST_CHECK struct error *characters_read(struct runtime *runtime, const struct value *value, uint64_t start,
                                         uint64_t count, struct characters *characters);

// As UTF-8. What cannot be shown gets C#'s escapes; so do `quote` and backslashes, unless `quote` is zero.
void units_append(const uint16_t *units, size_t count, char quote, struct text *text);
