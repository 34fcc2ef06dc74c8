// The IL that a method has in its module's image.
#pragma once

#include "contracts/method_desc.h"
#include "image/il_header.h"

// The address of its header; zero if the image has no IL for the method.
MUST_CHECK struct error *method_body_find(struct runtime *runtime, const struct method_desc *method,
                                          uint64_t *address);

// All zeros if there is none.
MUST_CHECK struct error *method_header_read(struct runtime *runtime, const struct method_desc *method,
                                            struct il_header *header);
