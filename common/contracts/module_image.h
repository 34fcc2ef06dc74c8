// The PE image of a loaded module: its headers, and where its parts lie in the target.
#pragma once

#include "contracts/loader.h"
#include "image/pe.h"

// The result belongs to the runtime. The module must have an image.
MUST_CHECK struct error *module_image_headers(struct runtime *runtime, const struct module *module,
                                              const struct pe_image **image);

MUST_CHECK struct error *module_image_address(struct runtime *runtime, const struct module *module,
                                              struct pe_range range, uint64_t *address);

// The bytes come from the image's file where a dump lacks them, and belong to the runtime.
MUST_CHECK struct error *module_image_view(struct runtime *runtime, const struct module *module,
                                           struct pe_range range, struct span *bytes);
