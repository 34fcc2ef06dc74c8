// .NET 10's wrappers and shuffle thunks, which lie in loader heaps that no code range covers.
#pragma once

#include "contracts/stubs.h"

// Leaves `stub` as it is if `address` is in none of them.
MUST_CHECK struct error *stub_heap_find(struct runtime *runtime, uint64_t address, struct stub *stub);
