// Names the types and methods in a ReadyToRun image's signatures, as they would be named once loaded.
#pragma once

#include "base/text.h"
#include "contracts/range_map.h"
#include "image/metadata.h"
#include "image/native_signature.h"

struct native_image {
    struct runtime *runtime;
    const address_list *modules; // all that are loaded
    struct range_section section;
    uint64_t own_module; // zero for a composite image, which has many
    struct metadata manifest;
    struct map scopes; // by the index of a module in signatures
};

void native_image_deinit(struct native_image *image);

// The module that defines a method. Gives zero if it is not loaded, or the method is only referred to.
MUST_CHECK struct error *native_method_module(struct native_image *image, const struct native_method *method,
                                              uint64_t *module);

MUST_CHECK struct error *native_type_append(struct native_image *image, const struct native_type *type,
                                            struct text *name);

// The first `*bare_length` bytes are those of method_bare_name_append. Parameters keep their !0 and !!0.
MUST_CHECK struct error *native_method_append(struct native_image *image, const struct native_method *method,
                                              struct text *name, size_t *bare_length);
