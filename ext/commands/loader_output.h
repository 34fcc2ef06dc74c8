// The loader heaps of eeheap.
#pragma once

#include "contracts/runtime.h"
#include "output/writer.h"

// The array `loaders`. What cannot be read becomes a warning.
MUST_CHECK struct error *loader_heaps_put(struct runtime *runtime, struct writer *out);
