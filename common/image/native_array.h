// The sparse arrays of ReadyToRun images, and their variable-length integers.
#pragma once

#include "base/cursor.h"

uint32_t native_unsigned(struct cursor *in);

// Moves the cursor from the start of an array to an element. Returns false if there is none, or on an
// overrun.
bool native_array_seek(struct cursor *in, uint32_t index);
