#include "image/deflate.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

struct error *deflate_unpack(struct span packed, uint8_t *buffer, size_t size, enum inflated *result)
{
    z_stream stream = {.next_in = packed.data,
                       .avail_in = packed.size < UINT_MAX ? (uInt)packed.size : UINT_MAX,
                       .avail_out = size < UINT_MAX ? (uInt)size : UINT_MAX};
    stream.next_out = buffer;
    *result = INFLATED_LESS;
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return error_no_memory();
    int status = inflate(&stream, Z_FINISH);
    if (stream.total_out == size)
        *result = status == Z_STREAM_END ? INFLATED_ALL : INFLATED_BEGINNING;
    inflateEnd(&stream);
    return status == Z_MEM_ERROR ? error_no_memory() : NULL;
}
