// Writes modules, types and methods into the fake runtime.
#pragma once

#include "support/fake_runtime.h"

// A module without a file, which has the metadata of fake_metadata.h.
uint64_t fake_module_add(void);

// A tiered method of Zoo.Cat in `module`, with no code and no versions yet. Gives its MethodDesc.
uint64_t fake_method_add(uint64_t module, uint32_t row);

void fake_method_set_first_code(uint64_t method, uint64_t code);
