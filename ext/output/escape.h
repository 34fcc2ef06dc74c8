// Makes strings from the target harmless for where they go.
#pragma once

#include "base/text.h"

// Control characters, direction overrides and bytes that are not UTF-8 become \xNN or \uNNNN.
void escape_for_terminal(struct text *text, const char *string);

// The inside of a JSON string. Bytes that are not UTF-8 become U+FFFD.
void escape_for_json(struct text *text, const char *string);

// Text or an attribute's value. What a terminal could not show is written as for that.
void escape_for_xml(struct text *text, const char *string);

// One frame of a folded stack, in which a semicolon becomes a colon.
void escape_for_folded(struct text *text, const char *string);
