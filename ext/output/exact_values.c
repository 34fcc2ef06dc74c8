// The writer's numbers and strings that JSON cannot hold as they are.
#include "base/cleanup.h"
#include "output/writer.h"

#include <inttypes.h>
#include <math.h>

#define MAX_SAFE_INTEGER ((UINT64_C(1) << 53) - 1)

static void put_integer(struct writer *out, const char *key, const char *label, const char *sign,
                        uint64_t size)
{
    CLEANUP(text_deinit) struct text text = {0};
    const char *quote = out->json && size > MAX_SAFE_INTEGER ? "\"" : "";
    text_printf(&text, "%s%s%" PRIu64 "%s", quote, sign, size, quote);
    out_literal(out, key, label, &text);
}

void out_signed(struct writer *out, const char *key, const char *label, int64_t value)
{
    put_integer(out, key, label, value < 0 ? "-" : "", value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void out_unsigned(struct writer *out, const char *key, const char *label, uint64_t value)
{
    put_integer(out, key, label, "", value);
}

void out_real(struct writer *out, const char *key, const char *label, double value, bool is_single)
{
    if (!isfinite(value)) {
        out_string(out, key, label, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    CLEANUP(text_deinit) struct text text = {0};
    text_append_real(&text, value, is_single);
    // Readers would take it for an integer, and so lose the sign of a zero.
    if (!strpbrk(text_string(&text), ".e"))
        text_append(&text, ".0");
    out_literal(out, key, label, &text);
}

void out_utf16(struct writer *out, const char *key, const uint16_t *units, size_t count)
{
    if (!out->json)
        return;
    CLEANUP(text_deinit) struct text text = {0};
    text_append_char(&text, '"');
    for (size_t i = 0; i < count; i++) {
        if (units[i] < ' ' || units[i] > '~')
            text_printf(&text, "\\u%04x", units[i]);
        else if (units[i] == '"' || units[i] == '\\')
            text_printf(&text, "\\%c", units[i]);
        else
            text_append_char(&text, (char)units[i]);
    }
    text_append_char(&text, '"');
    out_literal(out, key, NULL, &text);
}
