// The file of a PE image, as a stand-in for what a dump lacks of the image's memory.
#pragma once

#include "image/pe.h"

struct pe_copy {
    const char *path;     // of the file, or of the single-file app that holds it
    struct span contents; // of the image's own file
    struct pe_image pe;
    uint64_t base;
    bool is_mapped; // laid out by section, as opposed to flat as in the file
    // The runtime may read the metadata through another view of the file.
    uint64_t metadata_address;
    struct span metadata;
};

// Fills in what the contents say. A composite image has no metadata.
MUST_CHECK struct error *pe_copy_parse(struct span contents, struct pe_copy *copy);

// What was loaded at `address`, before relocation. Has no data unless the file has all of it.
struct span pe_copy_bytes(const struct pe_copy *copy, uint64_t address, size_t size);
