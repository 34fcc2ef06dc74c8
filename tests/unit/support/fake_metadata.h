// The ECMA-335 metadata (II.24.2) of a tiny assembly:
//   TypeRef 1  System.Collections.Generic.List`1
//   TypeDef 1  Zoo.Cat, with the methods 1 Purr(int) and 2 Nap(int), which is NoOptimization
//   TypeDef 2  Paw, nested in Cat, with the method 3 Tap(int)
#pragma once

#include "support/bytes.h"

// `index_size` is that of an index into a heap: 2 or 4.
void fake_metadata_build(struct bytes *metadata, size_t index_size);
