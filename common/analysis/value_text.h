// Values as people write them.
#pragma once

#include "base/text.h"
#include "contracts/runtime.h"
#include "image/element_type.h"

// The bytes of a number, character or boolean; zero for every other kind of type.
size_t primitive_size(enum element_type element, size_t pointer_size);

// `bits` holds the value in its low primitive_size bytes.
void primitive_append(enum element_type element, uint64_t bits, struct text *text);
