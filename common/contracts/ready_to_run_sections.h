// The directory of a ReadyToRun image's parts.
#pragma once

#include "contracts/range_map.h"
#include "image/pe.h"

enum image_part {
    PART_IMPORT_SECTIONS = 101,
    PART_EXCEPTION_INFO = 104,
    PART_DEBUG_INFO = 105,
    PART_MANIFEST_METADATA = 112,
    PART_STATIC_PROFILE = 117,
};

// Gives an empty range if the image has no such part. Addresses are relative to `image->start`.
MUST_CHECK struct error *ready_to_run_part(struct runtime *runtime, const struct range_section *image,
                                           enum image_part part, struct pe_range *range);
