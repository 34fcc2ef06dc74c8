#include "image/gc_info.h"

enum { SLIM_FLAG_BITS = 1, FAT_FLAG_BITS = 10, LENGTH_CHUNK_BITS = 8 };

struct error *gc_info_code_length(const struct cpu *cpu, struct span info, uint32_t *length)
{
    size_t size = info.size < GC_INFO_LENGTH_BYTES ? info.size : GC_INFO_LENGTH_BYTES;
    uint64_t bits = decode_uint(info.data, size, false);
    bool is_fat = bits & 1;
    size_t position = 1 + (is_fat ? FAT_FLAG_BITS : SLIM_FLAG_BITS);
    *length = 0;
    // Chunks come lowest first, each followed by a bit that says whether more follow.
    for (unsigned shift = 0; shift < 32 && position + LENGTH_CHUNK_BITS < size * 8;
         shift += LENGTH_CHUNK_BITS) {
        *length |= (uint32_t)(bits >> position & ((1U << LENGTH_CHUNK_BITS) - 1)) << shift;
        position += LENGTH_CHUNK_BITS;
        if (bits >> position++ & 1)
            continue;
        if (__builtin_mul_overflow(*length, gc_info_code_unit(cpu), length))
            break;
        return NULL;
    }
    return error_new(ERROR_BAD_DATA, "a method's GC info is damaged");
}
