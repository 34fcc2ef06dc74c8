// Finds one item of a collection by what a user writes between brackets.
#pragma once

#include "heap/value.h"

// `word` is an index, an array's indexes with commas, or a dictionary's key as it is shown. Keys are compared
// exactly, whatever the dictionary's comparer. With `is_string` only a string is such a key.
MUST_CHECK struct error *item_find(struct runtime *runtime, const struct value *value, const char *word,
                                   bool is_string, struct place *place);
