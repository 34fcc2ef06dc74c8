// Names the field or element that holds a byte of an object.
#pragma once

#include "base/text.h"
#include "heap/object_type.h"

// Appends a path as dumpobj takes it, such as ".Total", ".Span.Start" or "[3].value". Appends nothing for the
// MethodTable, a length or padding. Of fields that overlap, the first is named.
MUST_CHECK struct error *field_at_append(struct runtime *runtime, const struct heap_object *object,
                                         uint64_t offset, struct text *path);
