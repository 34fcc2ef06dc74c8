// Decodes zstd or gzip, of any number of frames or members.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum stream_state { STREAM_GOES_ON, STREAM_ENDED, STREAM_CUT, STREAM_DAMAGED };

struct compressed_stream {
    struct span input;
    size_t consumed;
    uint64_t produced;
    uint64_t verified; // how much of the output belongs to frames that have ended well
    bool is_in_frame;
    enum stream_state state;
    struct ZSTD_DCtx_s *zstd;
    struct z_stream_s *gzip;
};

// "zstd", "gzip", or NULL for anything else.
const char *compression_of(struct span file);

// `input` must have a compression. Release the result even on failure.
MUST_CHECK struct error *compressed_stream_init(struct compressed_stream *stream, struct span input);
void compressed_stream_deinit(struct compressed_stream *stream);

// Does a bounded amount of work, which may produce nothing. It never goes past the end of a frame.
MUST_CHECK struct error *compressed_stream_step(struct compressed_stream *stream, uint8_t *output,
                                                size_t capacity, size_t *size);
