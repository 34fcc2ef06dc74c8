#include "target/compressed_stream.h"

#include "base/cleanup.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { INPUT_STEP = 1 << 20, GZIP_MAGIC = 0x088b1f, GZIP_WRAPPER = 16 };
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { MAX_ZSTD_WINDOW_LOG = 27 }; // below the fuzzer's limit on one allocation
#else
enum { MAX_ZSTD_WINDOW_LOG = 31 }; // the format's own limit, which 'zstd --long=31' uses
#endif

struct step {
    struct span input;
    uint8_t *output;
    size_t capacity;
    size_t consumed;
    size_t produced;
    bool ends_frame;
    bool is_damaged;
};

const char *compression_of(struct span file)
{
    struct cursor in = {.bytes = file};
    uint32_t magic = cursor_u32(&in);
    if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
        return "zstd";
    return (magic & 0xffffff) == GZIP_MAGIC ? "gzip" : NULL;
}

struct error *compressed_stream_init(struct compressed_stream *stream, struct span input)
{
    *stream = (struct compressed_stream){.input = input};
    if (strcmp(compression_of(input), "gzip") == 0) {
        stream->gzip = calloc(1, sizeof *stream->gzip);
        return stream->gzip && inflateInit2(stream->gzip, GZIP_WRAPPER + MAX_WBITS) == Z_OK
                   ? NULL
                   : error_no_memory();
    }
    stream->zstd = ZSTD_createDCtx();
    if (!stream->zstd)
        return error_no_memory();
    ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
    return NULL;
}

void compressed_stream_deinit(struct compressed_stream *stream)
{
    if (stream->gzip)
        inflateEnd(stream->gzip);
    free(stream->gzip);
    ZSTD_freeDCtx(stream->zstd);
    *stream = (struct compressed_stream){0};
}

static struct error *step_zstd(ZSTD_DCtx *zstd, struct step *step)
{
    ZSTD_inBuffer in = {step->input.data, step->input.size};
    ZSTD_outBuffer out = {step->output, step->capacity};
    size_t result = ZSTD_decompressStream(zstd, &out, &in);
    step->consumed = in.pos;
    step->produced = out.pos;
    step->ends_frame = result == 0;
    step->is_damaged = ZSTD_isError(result);
    return ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? error_no_memory() : NULL;
}

static struct error *step_gzip(z_stream *gzip, struct step *step)
{
    gzip->next_in = step->input.data;
    gzip->avail_in = (uInt)step->input.size;
    gzip->next_out = step->output;
    gzip->avail_out = (uInt)MIN(step->capacity, UINT_MAX);
    int result = inflate(gzip, Z_NO_FLUSH);
    step->consumed = step->input.size - gzip->avail_in;
    step->produced = (size_t)(gzip->next_out - step->output);
    step->ends_frame = result == Z_STREAM_END;
    step->is_damaged = result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR;
    if (step->ends_frame)
        inflateReset(gzip);
    return result == Z_MEM_ERROR ? error_no_memory() : NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the decoders write to `output`.
struct error *compressed_stream_step(struct compressed_stream *stream, uint8_t *output, size_t capacity,
                                     size_t *size)
{
    size_t left = stream->input.size - stream->consumed;
    struct step step = {{stream->input.data + stream->consumed, MIN(left, INPUT_STEP)}, output, capacity};
    TRY(stream->zstd ? step_zstd(stream->zstd, &step) : step_gzip(stream->gzip, &step));
    *size = step.produced;
    stream->consumed += step.consumed;
    stream->produced += step.produced;
    stream->is_in_frame = !step.ends_frame;
    if (step.ends_frame)
        stream->verified = stream->produced;
    if (step.is_damaged)
        stream->state = STREAM_DAMAGED;
    else if (step.ends_frame && step.consumed == left)
        stream->state = STREAM_ENDED;
    else if (!step.ends_frame && !step.consumed && !step.produced)
        stream->state = left ? STREAM_DAMAGED : STREAM_CUT;
    return NULL;
}
