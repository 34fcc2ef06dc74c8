// The IL that a method has in its module's image.
#pragma once

#include "contracts/method_desc.h"
#include "image/il_header.h"

struct method_body {
    uint64_t address; // of the header; zero if the image has no IL for the method
    struct il_header header;
};

MUST_CHECK struct error *method_body_read(struct runtime *runtime, const struct method_desc *method,
                                          struct method_body *body);
