// From compiled code to source lines, through the body's IL map and its module's PDB.
#pragma once

#include "contracts/execution_manager.h"
#include "contracts/method_desc.h"

struct source_place {
    uint64_t offset;  // in the body, from which this holds
    const char *file; // NULL where there is no line
    uint32_t line;
};

typedef VECTOR(struct source_place) source_map;

// Adds a place for each change of line, or nothing if the method has no lines.
MUST_CHECK struct error *source_map_read(struct runtime *runtime, const struct code_block *body,
                                         const struct method_desc *method, source_map *map);

// The place of `body->offset`. The body's map is kept for the next call.
MUST_CHECK struct error *source_place_find(struct runtime *runtime, const struct code_block *body,
                                           struct source_place *place);

// Whether the body was compiled from the IL in its module's image, which is what a PDB describes.
MUST_CHECK struct error *body_has_original_il(struct runtime *runtime, const struct code_block *body,
                                              const struct method_desc *method, bool *is_original);
