// Tells whether a file can be the one that an image was loaded from, where the dump has neither the image's
// headers nor its module id. The kernel and gcore leave both out, but keep what the runtime made of the file.
#pragma once

#include "contracts/loaded_images.h"
#include "image/pe_copy.h"

// Fails unless the dump has enough to judge by.
MUST_CHECK struct error *image_shape_require(struct runtime *runtime, const struct loaded_image *image);

// A first, cheap test, on a file's size and headers.
bool image_size_fits(const struct loaded_image *image, const struct pe_image *pe, size_t file_size);

// Compares the layout of the metadata, the hashes of the types' names, and the table of precompiled
// functions.
MUST_CHECK struct error *image_shape_fits(struct runtime *runtime, const struct loaded_image *image,
                                          const struct pe_copy *copy, bool *fits);
