// A trace on disk. A regular file is whole and well-formed after each record, whatever happens next.
#pragma once

#include "output/trace_formats.h"

#include <sys/types.h>

struct trace_file {
    char *path; // absolute; it outlasts closing
    const struct trace_format *format;
    int descriptor; // negative once it is closed
    bool is_regular;
    bool is_new;
    off_t size; // without the format's closing
    struct text buffer;
};

// Leaves what the file holds alone until trace_file_begin. Release the result even on failure.
MUST_CHECK struct error *trace_file_open(const char *path, struct trace_file *file);
MUST_CHECK struct error *trace_file_begin(struct trace_file *file);

// A failure closes the file, with all earlier records in it.
MUST_CHECK struct error *trace_file_add(struct trace_file *file, const struct trace_record *record);
MUST_CHECK struct error *trace_file_close(struct trace_file *file);

// A file that was made and never begun is removed again.
void trace_file_deinit(struct trace_file *file);
