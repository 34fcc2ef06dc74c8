// jansson's parser, which by itself takes a lack of memory for damaged text, or drops characters.
#pragma once

#include "base/error.h"

#include <jansson.h>

// Fails only without memory. For damaged text `*root` is NULL, and `problem` says why.
MUST_CHECK struct error *json_parse(const char *text, size_t size, json_t **root, json_error_t *problem);
