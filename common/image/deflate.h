// Raw deflate, as bundles and embedded PDBs have it.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum inflated { INFLATED_LESS, INFLATED_ALL, INFLATED_BEGINNING };

// Tells how the data's length compares with `size`. Damage gives less, or only the beginning.
MUST_CHECK struct error *deflate_unpack(struct span packed, uint8_t *buffer, size_t size,
                                        enum inflated *result);
