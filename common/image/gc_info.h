// The header of a method's GC info on x64, formats 4 and 5.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

// Enough bytes for gc_info_code_length. A short method's whole GC info can be shorter.
enum { GC_INFO_LENGTH_BYTES = 6 };

// The bytes of code in the method, funclets and cold part included.
MUST_CHECK struct error *gc_info_code_length(struct span info, uint32_t *length);
