#include "image/native_hashtable.h"

#include "image/native_array.h"

enum { MAX_BUCKET_BITS = 24, LONGEST_PACKED = 4 };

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

// The buckets lie end to end, so only the first start and the last end matter here.
struct error *native_hashtable_elements(struct span table, element_offset_list *offsets)
{
    struct cursor in = {.bytes = table};
    unsigned header = cursor_u8(&in);
    size_t base = in.position;
    size_t offset_size = (size_t)1 << (header & 3);
    if (header >> 2 <= MAX_BUCKET_BITS && offset_size <= sizeof(uint32_t)) {
        uint64_t start = base + cursor_uint(&in, offset_size);
        cursor_seek(&in, base + (offset_size << (header >> 2)));
        uint64_t end = base + cursor_uint(&in, offset_size);
        for (cursor_seek(&in, start); in.position < end && !in.overrun;) {
            cursor_u8(&in); // of the hash
            TRY(vector_push(offsets, read_link(&in)));
        }
        if (!in.overrun && in.position == end)
            return NULL;
    }
    return error_new(ERROR_BAD_DATA, "a hash table of a ReadyToRun image is damaged");
}
