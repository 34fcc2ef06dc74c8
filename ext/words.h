// Splits a command line into words.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

// Zero-initialise it.
struct words {
    VECTOR(const char *) all;
    struct arena storage;
};

// Single and double quotes keep spaces; nothing else is special. After an error for an unclosed quote
// the words are there all the same.
MUST_CHECK struct error *words_split(const char *line, struct words *words);

void words_deinit(struct words *words);

// `text` without the UTF-8 byte order mark that some editors put first.
const char *skip_byte_order_mark(const char *text);
