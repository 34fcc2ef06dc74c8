#include "image/bundle.h"

#include "base/cleanup.h"
#include "image/deflate.h"

// In the host's data, it follows the word into which the SDK writes the offset of the manifest.
static const uint8_t marker[] = {0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
                                 0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
                                 0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

enum { KNOWN_VERSION = 6, MAX_DEFLATE_RATIO = 1032, MAX_IMAGE_SIZE = 1 << 30 };

static void skip_string(struct cursor *in)
{
    uint8_t low = cursor_u8(in);
    cursor_skip(in, low & 0x80 ? (low & 0x7f) | cursor_u8(in) << 7 : low);
}

static struct error *add_entry(struct cursor *in, bundle_entry_list *entries)
{
    uint64_t offset = cursor_uint(in, sizeof(uint64_t));
    uint64_t size = cursor_uint(in, sizeof(uint64_t));
    uint64_t packed_size = cursor_uint(in, sizeof(uint64_t));
    cursor_u8(in); // its kind, which the SDK does not always know
    skip_string(in);
    struct cursor contents = {.bytes = in->bytes};
    cursor_seek(&contents, offset);
    struct span stored = cursor_bytes(&contents, packed_size ? packed_size : size);
    in->overrun |= contents.overrun || size / MAX_DEFLATE_RATIO > stored.size;
    if (in->overrun || size > MAX_IMAGE_SIZE)
        return NULL;
    return vector_push(entries, (struct bundle_entry){stored, (size_t)size, packed_size != 0});
}

struct error *bundle_list_images(struct span program, bundle_entry_list *entries)
{
    const uint8_t *found = program.size ? memmem(program.data, program.size, marker, sizeof marker) : NULL;
    if (!found)
        return NULL;
    struct cursor in = {.bytes = program};
    cursor_seek(&in, (size_t)(found - program.data) - sizeof(uint64_t));
    uint64_t manifest = cursor_uint(&in, sizeof(uint64_t));
    if (!manifest)
        return NULL;
    cursor_seek(&in, manifest);
    uint32_t version = cursor_u32(&in);
    cursor_u32(&in); // minor version
    uint32_t count = cursor_u32(&in);
    if (version != KNOWN_VERSION && !in.overrun)
        return error_new(ERROR_UNSUPPORTED, "its bundle has the unknown format %u", version);
    skip_string(&in);                       // the bundle's id
    cursor_skip(&in, 5 * sizeof(uint64_t)); // the places of two settings files, and flags
    for (; count && !in.overrun; count--)
        TRY(add_entry(&in, entries));
    return in.overrun ? error_new(ERROR_BAD_DATA, "its bundle is damaged or cut short") : NULL;
}

struct error *bundle_unpack(const struct bundle_entry *entry, uint8_t *buffer, size_t size)
{
    enum inflated result;
    TRY(deflate_unpack(entry->stored, buffer, size, &result));
    return result == INFLATED_LESS ? error_new(ERROR_BAD_DATA, "an assembly in its bundle cannot be unpacked")
                                   : NULL;
}
