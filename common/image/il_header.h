// The header of a method's IL body (ECMA-335 II.25.4).
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct il_header {
    uint32_t size; // of the header; the code follows it
    uint32_t code_size;
    uint32_t locals_token; // a StandAloneSig, or zero
    uint16_t max_stack;
    bool has_sections; // exception clauses follow the code
};

// How many bytes il_header_parse needs, which the first one tells.
size_t il_header_size(uint8_t first_byte);

MUST_CHECK struct error *il_header_parse(struct span bytes, struct il_header *header);
