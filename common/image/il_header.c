#include "image/il_header.h"

enum { FORMAT_MASK = 0x3, FORMAT_TINY = 0x2, FORMAT_FAT = 0x3, MORE_SECTIONS = 0x8 };
enum { FAT_SIZE = 12, FAT_SIZE_SHIFT = 12, TINY_MAX_STACK = 8 };

size_t il_header_size(uint8_t first_byte)
{
    return (first_byte & FORMAT_MASK) == FORMAT_FAT ? FAT_SIZE : 1;
}

struct error *il_header_parse(struct span bytes, struct il_header *header)
{
    struct cursor in = {.bytes = bytes};
    unsigned flags = cursor_u8(&in);
    if ((flags & FORMAT_MASK) == FORMAT_TINY) {
        *header = (struct il_header){.size = 1, .code_size = flags >> 2, .max_stack = TINY_MAX_STACK};
        return NULL;
    }
    flags |= (unsigned)cursor_u8(&in) << 8;
    header->size = (flags >> FAT_SIZE_SHIFT) * (uint32_t)sizeof(uint32_t);
    header->has_sections = flags & MORE_SECTIONS;
    header->max_stack = cursor_u16(&in);
    header->code_size = cursor_u32(&in);
    header->locals_token = cursor_u32(&in);
    bool is_sound = !in.overrun && (flags & FORMAT_MASK) == FORMAT_FAT && header->size >= FAT_SIZE;
    return is_sound ? NULL : error_new(ERROR_BAD_DATA, "the header of a method's IL is damaged");
}
