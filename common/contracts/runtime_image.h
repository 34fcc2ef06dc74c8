// Finds the runtime's native image in a target, and says what is there if it is not one that we read.
#pragma once

#include "image/elf_module.h"
#include "image/file_fallback.h"

enum { OLDEST_SUPPORTED_MAJOR = 10, PATH_SIZE = 4096 };

struct runtime_image {
    char path[PATH_SIZE];
    uint64_t base;
    struct build_id build_id;
    uint64_t descriptor; // the address of its header
    // From the version string in the image; empty and zero where the target lacks it.
    char file_version[32];
    char commit[48];
    unsigned major;
    unsigned minor;
    unsigned patch;
};

// Fills in the version from the contents of the library's file.
void runtime_image_parse_version(struct span file, struct runtime_image *image);

MUST_CHECK struct error *runtime_image_find(struct target *target, struct file_fallback *files,
                                            struct runtime_image *image);
