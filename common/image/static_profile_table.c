#include "image/static_profile_table.h"

#include "image/native_array.h"

enum { MAX_BUCKET_BITS = 24, LONGEST_PACKED = 4 };
enum { RECORDS_FOLLOW = 1, RECORDS_CAME_BEFORE = 3, VERSION_SHIFT = 2 };

static struct error *damaged(void)
{
    return error_new(ERROR_BAD_DATA, "the table of its static profile is damaged");
}

// A signed distance from its own first byte.
static uint64_t read_link(struct cursor *in)
{
    size_t start = in->position;
    uint64_t bits = native_unsigned(in);
    size_t length = in->position - start;
    if (in->overrun)
        return 0;
    uint64_t sign = UINT64_C(1) << (length > LONGEST_PACKED ? 31 : 7 * length - 1);
    return start + (bits ^ sign) - sign;
}

// `budget` keeps entries that all lead to one long signature from taking time and memory without end.
static struct error *parse_entry(struct span part, uint64_t offset, struct arena *arena, size_t *budget,
                                 struct static_profile_entry *entry)
{
    struct cursor in = {.bytes = part};
    cursor_seek(&in, offset);
    TRY(native_method_parse(&in, arena, &entry->method));
    if (in.position - offset > *budget)
        return damaged();
    *budget -= in.position - offset;
    uint32_t form = native_unsigned(&in);
    if (form >> VERSION_SHIFT)
        return error_new(ERROR_BAD_DATA, "its static profile has version %u, and this clrlens knows 0",
                         form >> VERSION_SHIFT);
    size_t here = in.position;
    if (form == RECORDS_CAME_BEFORE)
        cursor_seek(&in, here - native_unsigned(&in));
    else if (form != RECORDS_FOLLOW)
        return damaged();
    entry->records = cursor_bytes(&in, part.size - in.position);
    return in.overrun ? damaged() : NULL;
}

// A hash table. Its buckets lie end to end, so only the first start and the last end matter here.
struct error *static_profile_table_parse(struct span part, struct arena *arena,
                                         static_profile_entry_list *entries)
{
    struct cursor in = {.bytes = part};
    unsigned header = cursor_u8(&in);
    size_t base = in.position;
    size_t offset_size = (size_t)1 << (header & 3);
    if (header >> 2 > MAX_BUCKET_BITS || offset_size > sizeof(uint32_t))
        return damaged();
    uint64_t start = base + cursor_uint(&in, offset_size);
    cursor_seek(&in, base + (offset_size << (header >> 2)));
    uint64_t end = base + cursor_uint(&in, offset_size);
    size_t budget = part.size;
    for (cursor_seek(&in, start); in.position < end && !in.overrun;) {
        cursor_u8(&in); // of the hash
        uint64_t offset = read_link(&in);
        struct static_profile_entry entry;
        TRY(in.overrun ? damaged() : parse_entry(part, offset, arena, &budget, &entry));
        TRY(vector_push(entries, entry));
    }
    return in.overrun || in.position != end ? damaged() : NULL;
}
