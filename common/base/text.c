#include "base/text.h"

#include "base/cleanup.h"
#include "base/free_memory.h"
#include "base/memory_shortage.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>

bool text_grow(struct text *text, size_t extra)
{
    size_t capacity = MAX(text->capacity * 2, text->length + extra + 256);
    bool fits = extra < SIZE_MAX / 4 && memory_is_free(capacity - text->capacity);
    char *data = fits ? realloc(text->data, capacity) : NULL;
    if (!data) {
        memory_shortage_note();
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_append_code_point(struct text *text, uint32_t code_point)
{
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int trailing = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    text_append_char(text, (char)(lead[trailing] | code_point >> (6 * trailing)));
    while (trailing--)
        text_append_char(text, (char)(0x80 | ((code_point >> (6 * trailing)) & 0x3f)));
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = text_reserve(text, 0);
    size_t room = end ? text->capacity - text->length : 0;
    int length = vsnprintf(end, room, format, arguments);
    if (length >= 0 && (size_t)length >= room && (end = text_reserve(text, (size_t)length)))
        vsnprintf(end, (size_t)length + 1, format, again);
    va_end(again);
    if (length < 0 || !end)
        text->failed = true;
    else
        text->length += (size_t)length;
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(struct text *text)
{
    if (!text->data)
        return "";
    text->data[text->length] = '\0';
    return text->data;
}

struct error *text_error(const struct text *text)
{
    return text->failed ? error_no_memory() : NULL;
}

void text_deinit(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void text_append_real(struct text *text, double value, bool is_single)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t previous = uselocale(plain);
    char digits[40];
    for (int count = is_single ? FLT_DIG : DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
            break;
    }
    uselocale(previous);
    if (plain)
        freelocale(plain);
    text_append(text, digits);
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(const char **strings, size_t count)
{
    if (count)
        qsort(strings, count, sizeof *strings, compare_strings);
}
