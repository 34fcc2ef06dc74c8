#include "output/escape.h"

#include "base/cleanup.h"

enum { FIRST_NON_ASCII = 0x80, LAST_CODE_POINT = 0x10ffff, BLOCK_SIZE = 16 };

// Gives the length of the UTF-8 sequence at `bytes`, or zero if there is no valid one.
static size_t decode_utf8(const uint8_t *bytes, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code_point = bytes[0];
    if (bytes[0] < FIRST_NON_ASCII)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *code_point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code_point = *code_point << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *code_point >= 0xd800 && *code_point < 0xe000;
    return *code_point >= smallest[length] && *code_point <= LAST_CODE_POINT && !is_surrogate ? length : 0;
}

static bool is_unsafe(uint32_t code_point)
{
    return code_point < ' ' || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

static bool is_plain(uint8_t byte)
{
    return (byte >= ' ') & (byte < 0x7f) & (byte != '"') & (byte != '\\');
}

// Tests a block with no early exit, which compilers turn into a few vector instructions.
static bool is_plain_block(const char *bytes)
{
    uint8_t others = 0;
    for (size_t i = 0; i < BLOCK_SIZE; i++)
        others |= !is_plain((uint8_t)bytes[i]);
    return !others;
}

static void escape(struct text *text, const char *string, bool json)
{
    for (const char *end = string + strlen(string);;) {
        const char *plain = string;
        while (end - string >= BLOCK_SIZE && is_plain_block(string))
            string += BLOCK_SIZE;
        while (is_plain((uint8_t)*string))
            string++;
        text_append_bytes(text, plain, (size_t)(string - plain));
        if (!*string)
            return;
        uint32_t code_point;
        size_t length = decode_utf8((const uint8_t *)string, &code_point);
        if (!length && json)
            text_append(text, "\\ufffd");
        else if (!length || (length == 1 && !json && is_unsafe(code_point)))
            text_printf(text, "\\x%02x", (uint8_t)*string);
        else if (is_unsafe(code_point))
            text_printf(text, "\\u%04x", code_point);
        else if (length == 1 && json)
            text_append(text, *string == '"' ? "\\\"" : "\\\\");
        else
            text_append_bytes(text, string, length);
        string += length ? length : 1;
    }
}

void escape_for_terminal(struct text *text, const char *string)
{
    escape(text, string, false);
}

void escape_for_json(struct text *text, const char *string)
{
    escape(text, string, true);
}

void escape_for_xml(struct text *text, const char *string)
{
    static const char special[] = "<>&\"'\xef";
    static const char *const entities[] = {"&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "\xef"};
    CLEANUP(text_deinit) struct text shown = {0};
    escape_for_terminal(&shown, string);
    for (const char *rest = text_string(&shown);; rest++) {
        size_t plain = strcspn(rest, special);
        text_append_bytes(text, rest, plain);
        rest += plain;
        if (!*rest)
            break;
        // XML has no U+FFFE and U+FFFF.
        if (strncmp(rest, "\xef\xbf", 2) == 0 && (uint8_t)rest[2] >= 0xbe) {
            text_append(text, (uint8_t)rest[2] == 0xbe ? "\\ufffe" : "\\uffff");
            rest += 2;
        } else {
            text_append(text, entities[strchr(special, *rest) - special]);
        }
    }
    text->failed |= shown.failed;
}

void escape_for_folded(struct text *text, const char *string)
{
    size_t start = text->length;
    escape_for_terminal(text, string);
    for (size_t i = start; i < text->length; i++) {
        if (text->data[i] == ';')
            text->data[i] = ':';
    }
}
