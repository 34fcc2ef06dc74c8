// Names the places that hold references, as the paths of dumpobj spell them.
#pragma once

#include "base/text.h"
#include "contracts/statics.h"
#include "heap/object_type.h"

// Appends what leads from the object to the word at `offset`: ".Next", ".State.Task", "[3]", "[2,1]" or
// "[3].value". The backing field of a property has the property's name.
MUST_CHECK struct error *member_name_append(struct runtime *runtime, const struct heap_object *object,
                                            uint64_t offset, struct text *name);

// Appends "Shop.Cache<System.Int32>.Items".
MUST_CHECK struct error *static_name_append(struct runtime *runtime, const struct static_reference *field,
                                            struct text *name);
