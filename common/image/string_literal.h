// A managed string in quotes, with escapes that both C# and JSON read.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum { MAX_LITERAL_UNITS = 4096 };

// `units` is little-endian UTF-16. A longer string than the limit is cut, and "..." follows its quote.
void string_literal_append(struct text *text, struct span units);
