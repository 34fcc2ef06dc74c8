#include "json_check.h"

#include <stdint.h>
#include <string.h>

// Each of these gives what follows the part, or NULL.

static const char *skip_multibyte(const char *text)
{
    static const uint32_t least[] = {[2] = 0x80, 0x800, 0x10000};
    unsigned length = (unsigned)__builtin_clz(~((unsigned)(uint8_t)*text << 24));
    if (length < 2 || length > 4)
        return NULL;
    uint32_t point = (uint8_t)*text & (0x7fU >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return NULL;
        point = point << 6 | (text[i] & 0x3f);
    }
    return point >= least[length] && point <= 0x10ffff && point >> 11 != 0xd800 >> 11 ? text + length : NULL;
}

static const char *skip_escape(const char *text)
{
    if (text[1] != 'u')
        return text[1] && strchr("\"\\/bfnrt", text[1]) ? text + 2 : NULL;
    for (int i = 2; i < 6; i++) {
        if (!text[i] || !strchr("0123456789abcdefABCDEF", text[i]))
            return NULL;
    }
    return text + 6;
}

static const char *skip_string(const char *text)
{
    if (*text++ != '"')
        return NULL;
    while (text && *text != '"') {
        uint8_t byte = (uint8_t)*text;
        text = byte < ' '     ? NULL
               : byte == '\\' ? skip_escape(text)
               : byte >= 0x80 ? skip_multibyte(text)
                              : text + 1;
    }
    return text ? text + 1 : NULL;
}

static const char *skip_digits(const char *text)
{
    const char *start = text;
    while (*text >= '0' && *text <= '9')
        text++;
    return text > start ? text : NULL;
}

static const char *skip_number(const char *text)
{
    text += *text == '-';
    text = *text == '0' ? text + 1 : skip_digits(text);
    if (text && *text == '.')
        text = skip_digits(text + 1);
    if (text && (*text == 'e' || *text == 'E'))
        text = skip_digits(text + 1 + (text[1] == '+' || text[1] == '-'));
    return text;
}

static const char *skip_word(const char *text, const char *word)
{
    while (*word && *text == *word)
        text++, word++;
    return *word ? NULL : text;
}

static const char *skip_value(const char *text);

static const char *skip_items(const char *text, char closing)
{
    if (text[1] == closing)
        return text + 2;
    do {
        text++;
        if (closing == '}') {
            text = skip_string(text);
            text = text && *text == ':' ? text + 1 : NULL;
        }
        text = text ? skip_value(text) : NULL;
    } while (text && *text == ',');
    return text && *text == closing ? text + 1 : NULL;
}

static const char *skip_value(const char *text)
{
    switch (*text) {
    case '{':
        return skip_items(text, '}');
    case '[':
        return skip_items(text, ']');
    case '"':
        return skip_string(text);
    case 't':
        return skip_word(text, "true");
    case 'f':
        return skip_word(text, "false");
    case 'n':
        return skip_word(text, "null");
    default:
        return skip_number(text);
    }
}

bool is_line_of_json(const char *text, size_t size)
{
    const char *end = *text == '{' ? skip_value(text) : NULL;
    return end && end + 1 == text + size && *end == '\n';
}
