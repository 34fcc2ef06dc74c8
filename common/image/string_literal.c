#include "image/string_literal.h"

#include "base/cleanup.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIRED = 0x10000 };

static bool is_surrogate(uint32_t unit, uint32_t half)
{
    return unit >> SURROGATE_BITS == half >> SURROGATE_BITS;
}

static void append_character(struct text *text, uint32_t character)
{
    static const char specials[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    const char *special = character && character < INT8_MAX ? strchr(specials, (int)character) : NULL;
    if (special)
        text_printf(text, "\\%c", letters[special - specials]);
    else if (character < ' ' || character == INT8_MAX || is_surrogate(character, HIGH_SURROGATE) ||
             is_surrogate(character, LOW_SURROGATE))
        text_printf(text, "\\u%04x", character);
    else
        text_append_code_point(text, character);
}

void string_literal_append(struct text *text, struct span units)
{
    struct cursor in = {.bytes = {units.data, MIN(units.size, MAX_LITERAL_UNITS * sizeof(uint16_t))}};
    text_append_char(text, '"');
    for (uint32_t unit = cursor_u16(&in); !in.overrun; unit = cursor_u16(&in)) {
        struct cursor ahead = in;
        uint32_t next = cursor_u16(&ahead);
        if (is_surrogate(unit, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            unit = FIRST_PAIRED + ((unit - HIGH_SURROGATE) << SURROGATE_BITS) + (next - LOW_SURROGATE);
            in = ahead;
        }
        append_character(text, unit);
    }
    text_append(text, in.bytes.size < units.size ? "\"..." : "\"");
}
