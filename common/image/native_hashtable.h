// The hash tables of ReadyToRun images.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

typedef VECTOR(uint64_t) element_offset_list;

// Adds where in `table` each element begins.
MUST_CHECK struct error *native_hashtable_elements(struct span table, element_offset_list *offsets);
