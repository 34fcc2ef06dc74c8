// The tables in which the runtime looks up a method's precompiled code. Unlike ready_to_run.h they have the
// methods that it has not prepared yet.
#pragma once

#include "contracts/execution_manager.h"
#include "image/metadata.h"

#define NO_ENTRY_POINT UINT32_MAX

struct precompiled_image {
    struct runtime *runtime;
    struct range_section section; // SECTION_NONE if the module runs no precompiled code
    uint64_t info;
    bool is_composite;
    struct metadata manifest;
};

MUST_CHECK struct error *precompiled_image_open(struct runtime *runtime, uint64_t module,
                                                struct precompiled_image *image);

// For a method that is neither generic nor of a generic type. Gives an index into the image's functions.
MUST_CHECK struct error *precompiled_method(const struct precompiled_image *image, uint64_t module,
                                            uint32_t token, uint32_t *function);

struct instance_entry {
    const char *assembly; // that defines the method; NULL for the image's own
    uint32_t token;       // a MethodDef there, or else a MemberRef of the manifest
    uint32_t function;
    bool is_async_variant;
};

typedef VECTOR(struct instance_entry) instance_entry_list;

// Adds all other methods, but no stubs.
MUST_CHECK struct error *precompiled_instances(const struct precompiled_image *image,
                                               instance_entry_list *entries);

// The body that begins with this function, without its MethodDesc.
MUST_CHECK struct error *precompiled_body(const struct precompiled_image *image, uint32_t function,
                                          struct code_block *block);
