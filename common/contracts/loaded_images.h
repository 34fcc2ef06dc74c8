// The PE images that the runtime has loaded from files: assemblies, and composite images of their code.
#pragma once

#include "contracts/runtime.h"

struct loaded_image {
    uint64_t start;
    uint64_t end;
    uint64_t module;  // for a composite image, one of those that have their code in it
    const char *path; // "" where the runtime records none
    bool is_mapped;
    bool is_composite;
    bool is_bundled; // in the program of a single-file app
    // The runtime's reader of the metadata, and what that reads. Zero where they are not known.
    uint64_t importer;
    uint64_t metadata;
    uint32_t metadata_size;
};

typedef VECTOR(struct loaded_image) loaded_image_list;

// Leaves out what cannot be read, and fails only on a fatal error.
MUST_CHECK struct error *loaded_images_list(struct runtime *runtime, loaded_image_list *images);

// The program of a single-file app, given where one of its bundled images starts; "" if that is not known.
MUST_CHECK struct error *bundle_path(struct runtime *runtime, uint64_t image, const char **path);

MUST_CHECK struct error *image_shapes_check(struct runtime *runtime);
