// RFC 8259, checked without building anything: a campaign's answers are too many for a real parser.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Whether the terminated text is one object on one line, in UTF-8, with no blanks between its tokens.
bool is_line_of_json(const char *text, size_t size);
