#include "contracts/reader.h"

#include <inttypes.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_MASK = 0x3ff,
    REPLACEMENT_CHARACTER = 0xfffd,
};

uint64_t layout_value(struct reader *in, enum layout_entry entry)
{
    if (!in->error && !reader_has(in, entry))
        in->error = layout_missing_error(entry);
    return in->runtime->layout.entries[entry].value;
}

uint64_t field_address(struct reader *in, uint64_t object, enum layout_entry field)
{
    return object + layout_value(in, field);
}

static uint64_t read_number(struct reader *in, uint64_t address, size_t size, bool is_constant)
{
    if (in->error)
        return 0;
    struct runtime *runtime = in->runtime;
    if (runtime->watch)
        memory_watch_add(runtime->watch, address, size);
    const uint8_t *cached = target_peek(runtime->target, address, size);
    if (cached)
        return decode_uint(cached, size, runtime->model.big_endian);
    uint8_t bytes[sizeof(uint64_t)];
    in->error = is_constant ? fallback_read(runtime->files, address, bytes, size)
                            : target_read(runtime->target, address, bytes, size);
    return in->error ? 0 : decode_uint(bytes, size, runtime->model.big_endian);
}

uint64_t read_uint(struct reader *in, uint64_t address, size_t size)
{
    return read_number(in, address, size, false);
}

uint64_t read_constant(struct reader *in, uint64_t address, size_t size)
{
    return read_number(in, address, size, true);
}

uint64_t read_field(struct reader *in, uint64_t object, enum layout_entry field)
{
    return read_uint(in, field_address(in, object, field), in->runtime->layout.entries[field].width);
}

uint64_t read_pointer(struct reader *in, uint64_t address)
{
    return read_uint(in, address, pointer_size(in));
}

uint64_t read_element(struct reader *in, uint64_t array, uint64_t index)
{
    return read_pointer(in, array + index * pointer_size(in));
}

uint64_t read_variable(struct reader *in, enum layout_entry global)
{
    return read_pointer(in, layout_value(in, global));
}

// Strings can be literals of the runtime's own image, which a dump may leave out.
static uint32_t read_unit(struct reader *in, uint64_t string, size_t index, size_t size)
{
    if (index >= MAX_STRING_LENGTH && !in->error)
        in->error = error_new(ERROR_BAD_DATA, "the string at 0x%" PRIx64 " has no end", string);
    return (uint32_t)read_constant(in, string + index * size, size);
}

void read_utf8(struct reader *in, uint64_t address, struct text *text)
{
    uint32_t unit;
    for (size_t i = 0; (unit = read_unit(in, address, i, sizeof(char))); i++)
        text_append_char(text, (char)unit);
}

void read_utf16(struct reader *in, uint64_t address, struct text *text)
{
    size_t length = 0;
    while (read_unit(in, address, length, sizeof(uint16_t)))
        length++;
    read_counted_utf16(in, address, length, text);
}

void read_counted_utf16(struct reader *in, uint64_t address, size_t length, struct text *text)
{
    for (size_t i = 0; i < length && !in->error; i++) {
        uint32_t unit = read_unit(in, address, i, sizeof(uint16_t));
        uint32_t half = unit & ~SURROGATE_MASK;
        uint32_t next =
            half == HIGH_SURROGATE && i + 1 < length ? read_unit(in, address, i + 1, sizeof(uint16_t)) : 0;
        if ((next & ~SURROGATE_MASK) == LOW_SURROGATE) {
            unit = 0x10000 + ((unit & SURROGATE_MASK) << 10) + (next & SURROGATE_MASK);
            i++;
        } else if (half == HIGH_SURROGATE || half == LOW_SURROGATE || !unit) {
            unit = REPLACEMENT_CHARACTER;
        }
        text_append_code_point(text, unit);
    }
}
