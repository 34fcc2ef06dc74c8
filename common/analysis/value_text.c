#include "analysis/value_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

size_t primitive_size(enum element_type element, size_t pointer_size)
{
    static const uint8_t sizes[] = {
        [ELEMENT_BOOLEAN] = 1, [ELEMENT_CHAR] = 2, [ELEMENT_I1] = 1, [ELEMENT_U1] = 1,
        [ELEMENT_I2] = 2,      [ELEMENT_U2] = 2,   [ELEMENT_I4] = 4, [ELEMENT_U4] = 4,
        [ELEMENT_I8] = 8,      [ELEMENT_U8] = 8,   [ELEMENT_R4] = 4, [ELEMENT_R8] = 8,
    };
    if (element == ELEMENT_NATIVE_INT || element == ELEMENT_NATIVE_UINT)
        return pointer_size;
    return element < sizeof sizes ? sizes[element] : 0;
}

// No more digits than it takes to get the same number, whatever the debugger's locale.
static void append_real(double value, bool is_single, struct text *text)
{
    if (!isfinite(value)) {
        text_append(text, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    text_append_real(text, value, is_single);
}

static void append_character(uint16_t unit, struct text *text)
{
    if (!unit || (unit >= 0xd800 && unit <= 0xdfff))
        text_printf(text, "\\u%04x", unit);
    else
        text_append_code_point(text, unit);
}

void primitive_append(enum element_type element, uint64_t bits, struct text *text)
{
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)bits};
    switch (element) {
    case ELEMENT_BOOLEAN:
        return text_append(text, bits ? "true" : "false");
    case ELEMENT_CHAR:
        return append_character((uint16_t)bits, text);
    case ELEMENT_I1:
        return text_printf(text, "%d", (int8_t)bits);
    case ELEMENT_I2:
        return text_printf(text, "%d", (int16_t)bits);
    case ELEMENT_I4:
        return text_printf(text, "%d", (int32_t)bits);
    case ELEMENT_I8:
    case ELEMENT_NATIVE_INT:
        return text_printf(text, "%" PRId64, (int64_t)bits);
    case ELEMENT_R4:
        return append_real(narrow.real, true, text);
    case ELEMENT_R8:
        return append_real(wide.real, false, text);
    default:
        return text_printf(text, "%" PRIu64, bits);
    }
}
