// Names the variables of a native image, which native_library.h leaves out.
#pragma once

#include "memory/memory_map.h"

// Appends nothing where no symbol covers the address.
MUST_CHECK struct error *data_symbol_find(struct runtime *runtime, const struct region_use *image,
                                          uint64_t address, struct text *name, uint64_t *start);
