#include "output/colour.h"

#include "base/cleanup.h"
#include "output/writer.h"

bool colour_is_wanted(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && *terminal && strcmp(terminal, "dumb") != 0 &&
           isatty(descriptor);
}

static bool has_styles(const struct writer *out)
{
    return out->sink.has_styles && !out->json;
}

void colour_begin_heading(struct writer *out)
{
    if (has_styles(out))
        text_append(&out->buffer, STYLE_HEADING);
}

void colour_end_heading(struct writer *out)
{
    if (!has_styles(out) || out->buffer.failed)
        return;
    out->buffer.length -= strlen("\n");
    text_append(&out->buffer, STYLE_PLAIN "\n");
}

void out_heading(struct writer *out, const char *format, ...)
{
    if (out->json)
        return;
    CLEANUP(text_deinit) struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    out->buffer.failed |= line.failed;
    colour_begin_heading(out);
    out_line(out, "%s", text_string(&line));
    colour_end_heading(out);
}
